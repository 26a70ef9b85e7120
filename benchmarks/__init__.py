"""Speed and search quality, side by side with peers. `make bench` runs them."""
