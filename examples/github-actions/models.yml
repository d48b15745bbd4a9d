# Save as .github/workflows/models.yml, in a project that has a Makefile and a kiln.lock.
name: Models
on: push
permissions:
  contents: read
jobs:
  compile:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the client
        run: pip install "$KILN_WHEEL"
        env:
          KILN_WHEEL: ${{ vars.KILN_WHEEL }} # the URL of your TensorKiln wheel
      - name: Compile
        run: make -j8
        env:
          KILN_URL: ${{ vars.KILN_URL }}
          KILN_TOKEN: ${{ secrets.KILN_TOKEN }}
      - uses: actions/upload-artifact@v4
        with:
          name: models
          path: build/
