
start(async () => {
  const data = await unpack("data");
  if (data.groups) showPeople(data);
  else showTripPictures(data, data.trips[0]);
});
