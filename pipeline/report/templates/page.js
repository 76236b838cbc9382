"use strict";
// Users' text only ever becomes text nodes: no script here parses markup.

const $ = (selector) => document.querySelector(selector);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

// The inverse of `packed` in pages.py.
function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function start(show) {
  show().then(
    () => document.body.classList.add("ready"),
    (error) => $("main").prepend(html("p", { class: "warning" }, `This page needs a browser of 2023 or later (${error}).`)),
  );
}

const thousands = (count) => count.toLocaleString("en");
const probability = (p) => (p === null ? "" : p < 0.01 ? "<0.01" : p > 0.99 ? ">0.99" : p.toFixed(2));
// Minutes are on the trip's own clock, so the reader's zone must play no part.
const clock = (minute) => (minute === null ? "" : new Date(minute * 60000).toISOString().slice(0, 16).replace("T", " "));
const tripAddress = (name) => "#" + new URLSearchParams({ trip: name });
