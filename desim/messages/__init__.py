"""Messages from end to end: buffers, hops over the medium, and routers."""
