# The cache among threads. It needs no model reader or solver, so it is quick to build under TSan.
malkus_test(cache malkus_codegen malkus_base)
