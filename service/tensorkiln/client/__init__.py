"""The SDK. The protocol is written once, free of I/O; two thin clients carry it out."""
