// ---- Unknowns ----
//
// The unknowns z make the residuals F zero. From the last solution z0, Newton's method follows
// F(z) = share F(z0) as the share falls from 1 to 0, and so keeps to that solution's branch. With
// no switches, each jump or kink takes the side that it lies on.

enum { ROWS = MODEL_UNKNOWN_COUNT };

// Leaves F(z) - share F(z0) in x. True if that is zero but for rounding.
static int find_residuals(model_simulation* sim, double t, model_switch* sw, double share) {
  model_newton* const n = &sim->work.newton;
  int is_zero = 1;
  dynamics(&sim->work.par, sim->t_start + t, sim->work.full, sw, n->values, NULL);
  residual_sizes(&sim->work.par, sim->t_start + t, sim->work.full, sw, n->sizes);
  for (int i = 0; i < ROWS; ++i) {
    const double noise = 2 * DBL_EPSILON * n->sizes[UNKNOWNS + i];
    n->x[i] = n->values[UNKNOWNS + i] - (share == 0 ? 0 : share * n->first_residuals[i]);
    is_zero = is_zero && fabs(n->x[i]) <= noise && isfinite(noise);
  }
  return is_zero;
}

// Gaussian elimination on the Jacobian. Rows are scaled to one size, so that the units of an
// equation do not choose the pivots. A singular one leaves solutions that are not finite.
static void factorise(model_simulation* sim, double t, model_switch* sw) {
  model_newton* const n = &sim->work.newton;
  for (int j = 0; j < ROWS; ++j) {
    n->direction[UNKNOWNS + j] = 1;
    residual_slopes(&sim->work.par, sim->t_start + t, sim->work.full, sw, n->direction, n->values);
    n->direction[UNKNOWNS + j] = 0;
    for (int i = 0; i < ROWS; ++i) n->lu[i][j] = n->values[UNKNOWNS + i];
  }
  for (int i = 0; i < ROWS; ++i) {
    n->row_sizes[i] = DBL_MIN;
    for (int j = 0; j < ROWS; ++j) n->row_sizes[i] = fmax(n->row_sizes[i], fabs(n->lu[i][j]));
    for (int j = 0; j < ROWS; ++j) n->lu[i][j] /= n->row_sizes[i];
  }
  for (int k = 0; k < ROWS; ++k) {
    int pivot = k;
    for (int i = k; i < ROWS; ++i) pivot = fabs(n->lu[i][k]) > fabs(n->lu[pivot][k]) ? i : pivot;
    n->pivots[k] = pivot;
    for (int j = k; j < ROWS; ++j) {
      const double entry = n->lu[k][j];
      n->lu[k][j] = n->lu[pivot][j];
      n->lu[pivot][j] = entry;
    }
    for (int i = k + 1; i < ROWS; ++i) {
      if (n->lu[i][k] == 0) continue;
      n->lu[i][k] /= n->lu[k][k];
      for (int j = k + 1; j < ROWS; ++j) n->lu[i][j] -= n->lu[i][k] * n->lu[k][j];
    }
  }
}

// Multiplies x by the inverse of the Jacobian.
static void back_substitute(model_newton* n) {
  for (int i = 0; i < ROWS; ++i) n->x[i] /= n->row_sizes[i];
  for (int k = 0; k < ROWS; ++k) {
    const double entry = n->x[n->pivots[k]];
    n->x[n->pivots[k]] = n->x[k];
    n->x[k] = entry;
    for (int i = k + 1; i < ROWS; ++i) n->x[i] -= n->lu[i][k] * entry;
  }
  for (int k = ROWS - 1; k >= 0; --k) {
    for (int j = k + 1; j < ROWS; ++j) n->x[k] -= n->lu[k][j] * n->x[j];
    n->x[k] /= n->lu[k][k];
  }
}

static int converges(model_simulation* sim, double t, model_switch* sw, double share, int most) {
  model_newton* const n = &sim->work.newton;
  double* const z = sim->work.full + UNKNOWNS;
  memcpy(n->from, z, sizeof n->from);
  memcpy(n->predicted, z, sizeof n->predicted);
  for (int iteration = 0; !find_residuals(sim, t, sw, share); ++iteration) {
    int is_negligible = 1;
    if (iteration == most) return 0;
    factorise(sim, t, sw);
    back_substitute(n);
    for (int i = 0; i < ROWS; ++i) {
      if (!isfinite(z[i] -= n->x[i])) return 0;
      if (iteration == 0) n->predicted[i] = z[i];
      // An element that ends at zero never stops shrinking.
      const double size = fmax(fabs(z[i]), 1e-10 * fabs(n->predicted[i] - n->from[i]));
      is_negligible =
          is_negligible && fabs(n->x[i]) <= 1e-10 * size + sim->work.spread[UNKNOWNS + i];
    }
    // Convergence is quadratic, so only rounding is left.
    if (is_negligible) return 1;
  }
  return 1;
}

// Whether x is the last move to within half. At a kink it never is, so a small miss is forgiven.
static int foretells(const model_simulation* sim) {
  const model_newton* const n = &sim->work.newton;
  for (int i = 0; i < ROWS; ++i) {
    const double move = sim->work.full[UNKNOWNS + i] - n->from[i];
    const double size = fmax(fabs(n->from[i]), n->scales[i]);
    const double allowed = fabs(move) / 2 + 0.01 * size + sim->work.spread[UNKNOWNS + i];
    if (size > 0 && !(fabs(n->x[i] - move) <= allowed)) return 0;
  }
  return 1;
}

// Another root is told by the Jacobians at the two ends, which would not have made such a move.
static int has_kept_to_path(model_simulation* sim, double stride) {
  model_newton* const n = &sim->work.newton;
  memset(n->x, 0, sizeof n->x);
  if (foretells(sim)) return 1;
  for (int i = 0; i < ROWS; ++i) n->x[i] = n->predicted[i] - n->from[i];
  if (!foretells(sim)) return 0;
  for (int i = 0; i < ROWS; ++i) n->x[i] = -stride * n->first_residuals[i];
  back_substitute(n);
  return foretells(sim);
}

// False, with the unknowns as they were, if their branch ends on the way.
static int follow(model_simulation* sim, double t, model_switch* sw) {
  model_newton* const n = &sim->work.newton;
  double* const z = sim->work.full + UNKNOWNS;
  if (find_residuals(sim, t, sw, 0)) return 1;
  n->worst = first_undefined(n->x, ROWS);
  if (n->worst >= 0) return 0;
  memcpy(n->first_residuals, n->x, sizeof n->x);
  memcpy(n->first, z, sizeof n->first);
  for (int i = 0; i < ROWS; ++i) n->scales[i] = fabs(z[i]);
  double share = 1, stride = 1;
  for (int tries = 0; tries < 1000 && stride > DBL_EPSILON * share; ++tries) {
    stride = fmin(stride, share);
    const int converged = converges(sim, t, sw, share - stride, 8);
    // An element at zero has no size yet, so the first move gives it one.
    for (int i = 0; tries == 0 && i < ROWS; ++i) {
      if (n->scales[i] <= sim->work.spread[UNKNOWNS + i])
        n->scales[i] = fabs(n->predicted[i] - n->first[i]);
    }
    if (converged && has_kept_to_path(sim, stride)) {
      if ((share -= stride) == 0) return 1;
      stride *= 2;
    } else {
      memcpy(z, n->from, sizeof n->from);
      stride /= 4;
    }
  }
  // At a fold, the unknown at fault is the one that Newton's method would move furthest.
  find_residuals(sim, t, sw, 0);
  factorise(sim, t, sw);
  back_substitute(n);
  n->worst = 0;
  for (int i = 0; i < ROWS; ++i) {
    if (!(fabs(n->x[i]) <= fabs(n->x[n->worst]))) n->worst = i;
  }
  memcpy(z, n->first, sizeof n->first);
  return 0;
}

// Of a size from 1 to 2, and of either sign.
static double scrambled(int i) {
  const double draw = 2 * random_draw(i, 0) - 1;
  return draw + copysign(1, draw);
}

// The first guess may lie on a fold, as 0 does in z*z = 4, or outside a function's domain.
static void search_near_guess(model_simulation* sim) {
  static const double shifts[7] = {0, 1, -1, 0.1, -0.1, 10, -10};
  for (int k = 0; k < 7; ++k) {
    for (int i = 0; i < ROWS; ++i) {
      sim->work.full[UNKNOWNS + i] = sim->state[UNKNOWNS + i] + shifts[k] * fabs(scrambled(i));
    }
    if (follow(sim, 0, NULL) || (converges(sim, 0, NULL, 0, 100) && follow(sim, 0, NULL))) return;
  }
  memcpy(sim->work.full + UNKNOWNS, sim->state + UNKNOWNS, ROWS * sizeof(double));
}

// Where the Jacobian is singular, as that of z*abs(z) is at 0, no path can be followed. Rounding
// blurs such a point widely, and any solution within that blur goes on from it.
static int passes_singular_point(model_simulation* sim) {
  model_newton* const n = &sim->work.newton;
  double* const z = sim->work.full + UNKNOWNS;
  memcpy(n->first, z, sizeof n->first);
  for (int round = 0; round < 20; ++round) {
    const int converged = converges(sim, sim->work.t0, NULL, 0, 100);
    int is_near = converged;
    for (int i = 0; i < ROWS; ++i) {
      const double blur = 1e3 * sim->work.spread[UNKNOWNS + i] + sqrt(least_size);
      is_near = is_near && fabs(z[i] - n->first[i]) <= blur;
      // Newton's method cannot start on the point itself, and nears it only slowly.
      if (round == 0 && !converged) z[i] = n->first[i] + fabs(scrambled(i));
    }
    if (is_near) return 1;
  }
  memcpy(z, n->first, sizeof n->first);
  return 0;
}

static void solve_unknowns(model_simulation* sim, double t) {
  model_newton* const n = &sim->work.newton;
  n->is_unsolved = !follow(sim, t, sim->work.switches);
  if (!n->is_unsolved) return;
  n->has_failed = 1;
  if (first_undefined(sim->work.full, STATES) >= 0) return;
  n->failed_at = t;
  n->culprit = label(state_labels, UNKNOWNS + n->worst);
}

// How far rounding moves each unknown. It takes two right-hand sides, lest the terms of one cancel.
static void measure_unknowns(model_simulation* sim) {
  model_newton* const n = &sim->work.newton;
  double* const spread = sim->work.spread + UNKNOWNS;
  factorise(sim, sim->work.t0, sim->work.switches);
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < ROWS; ++i) {
      n->x[i] = 2 * DBL_EPSILON * n->sizes[UNKNOWNS + i] * (round == 0 ? 1 : scrambled(i));
    }
    back_substitute(n);
    for (int i = 0; i < ROWS; ++i) {
      spread[i] = (round == 0 ? 0 : spread[i]) + (isfinite(n->x[i]) ? fabs(n->x[i]) : 0);
    }
  }
}

// Whether the unknowns may have done something between the stages of the step just tried.
static int may_hide_solution(model_simulation* sim) {
  for (int i = UNKNOWNS; i < DELAYED; ++i) {
    if (!(sim->work.rate_range[i].hidden > sim->rtol * sim->work.newton.sizes[i] + least_size))
      continue;
    sim->work.worst = i;
    return 1;
  }
  return 0;
}
