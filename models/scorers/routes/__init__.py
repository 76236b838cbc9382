"""Repeated routes: find shared stretches of road, then weigh them."""
