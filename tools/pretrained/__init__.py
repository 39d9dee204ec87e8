"""Published models in ttrain, against their PyTorch originals. See docs/pretrained.md."""
