"""Building Ascend C against stand-in headers, and running it on the simulator."""
