"""Only forwarding stubs are left here. The folder goes with the last of them."""
