# Source this, from the root, to make and enter the Python environment that the tests, linters and benchmarks use.
# `import monobound` finds python/ there, once scripts/test has built the extension.
[ -x .venv/bin/python ] || python3 -m venv .venv
. .venv/bin/activate

if ! cmp -s pyproject.toml .venv/installed.toml; then
    python -m pip install --quiet --upgrade 'pip>=25.1'
    python -m pip install --quiet --no-compile --group test --group lint &&
        echo "$PWD/python" >"$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/monobound.pth" &&
        cp pyproject.toml .venv/installed.toml
fi

# The extension takes Python's symbols from the interpreter that loads it, so the build needs no libpython.
export PYO3_BUILD_EXTENSION_MODULE=1
