from evenkeel.edit.trace.layers import split_image as split_image  # moved
