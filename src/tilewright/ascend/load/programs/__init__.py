"""Whole C++ programs, which have their own `main`: building them, and serving their host calls.

`build` makes the executable, and `run` starts it as a child process. Its ACL and aclnn calls come
back as messages, which `memory` and `aclnn` serve.
"""
