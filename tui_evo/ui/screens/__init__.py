"""The app's full-window screens. `registry` lists those that the main screen opens."""
