"""The families of judge programs, which we can both call and act as."""

CONVENTIONS = ("testlib", "icpc", "dmoj", "cms", "codejam", "oj")
