"""What several plots share: the canvas, the axes, labels, and the choice of layers to show."""
