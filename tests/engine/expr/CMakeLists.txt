malkus_test(expr malkus_expr)
