"""Tables, units, images, model files and safe writing. It knows no network and no chip."""
