# Source this to make and enter the Python environment that the tests, the linters and the benchmarks use.
[ -x .venv/bin/python ] || python3 -m venv .venv
. .venv/bin/activate
