// ---- An instance of the FMU ----
//
// What both versions of FMI and both kinds of interface share. The value references are numbered in
// blocks: the time, the inputs, the parameters, the constants, the states, their rates, the outputs
// and the event indicators. The first three after the time are the *knobs*.

//@ knobs

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// FMI's first four statuses.
#define FMU_FINE 0
#define FMU_WARNING 1
#define FMU_DISCARD 2
#define FMU_ERROR 3
static const char* const categories[] = {"", "logStatusWarning", "logStatusDiscard",
                                         "logStatusError"};
enum { FMU_LONGEST_MESSAGE = 1200 };  // A label has at most 200 characters.

// What model exchange notes about a switch.
typedef struct {
  double leeway, mode_of_leeway;  // The least slack, while it keeps that mode.
  // An input pushes the guard out, and the states put it back at once, as in a backlash. That would
  // be an event at every instant, so it is only looked at after each step.
  int is_pushed;
  int is_crossing;  // At this instant, by an input. It may turn out to be pushed.
  double mode_when_pushed;
} fmu_border;

// The lines through the inputs. As among the references, the first of each row is the time.
typedef struct {
  double starts[FMU_LINES], slopes[FMU_LINES], largest[FMU_LINES];
  double probes[2][FMU_LINES];  // The nearer is the first.
  double set_at;                // The time that the inputs were last set for.
  int are_set;                  // For the time of the next question.
  int haste;                    // How often the tolerance has been quadrupled.
  int lags;                     // Since the last event, rates were wanted at another time.
} fmu_lines;

// Which inputs the rates were computed for.
enum { FMU_AS_SET = 1, FMU_ON_LINES };

// All that changes in an instance. Importers can copy it.
typedef struct {
  model_simulation sim;
  double knobs[FMU_STATES];
  double starts[STATES + 1];  // NaN leaves the model's own.
  double time, rtol, span;
  double rate[MODEL_STATE_COUNT + 1], output[MODEL_OUTPUT_COUNT + 1];
  int is_initialised, has_new_knobs, is_current, has_rates, has_outputs;

  // For model exchange. The first two are as they were at the end of the last step.
  model_parameters last_parameters;
  double last_knobs[FMU_STATES], trial_knobs[FMU_STATES];
  double nominals[STATES + 1], start_sizes[STATES + 1], before_event[STATES + 1];
  double next_event;  // Since the start.
  double stride;
  fmu_border borders[SWITCHES + 1];
  fmu_lines lines;
  int overshoot, is_driven, has_nominals;
  int misses;  // How many of the importer's crossings in a row our solver has not found.
} fmu_snapshot;

typedef struct {
  fmu_snapshot now;
  int is_exchange, may_return_early;
  void (*logger)(void);
  void* environment;
  char name[];
} fmu_instance;

static const char* fmu_token(void);
static void log_text(const fmu_instance* fmu, int status, const char* text);
static int evaluate_point(fmu_snapshot* s);
static void evaluate_on_lines(fmu_snapshot* s);
static double indicator(fmu_snapshot* s, int number);
static void begin_exchange(fmu_snapshot* s);

static int complain(const fmu_instance* fmu, int status, const char* cause, const char* culprit) {
  char text[FMU_LONGEST_MESSAGE];
  snprintf(text, sizeof text, "at t = %.15g: %s%s%s", fmu->now.time, cause,
           *culprit ? "; see " : "", culprit);
  if (fmu->logger != NULL) log_text(fmu, status, text);
  return status;
}

static int refuse(const void* fmu, const char* cause) {
  return complain(fmu, FMU_ERROR, cause, "");
}

static int has_stopped(const fmu_instance* fmu) { return fmu->now.sim.status == MODEL_STOPPED; }

// The status of the run.
static int verdict(const fmu_instance* fmu) {
  const model_simulation* const sim = &fmu->now.sim;
  if (sim->status == MODEL_OK || has_stopped(fmu)) return FMU_FINE;
  const char* const cause =
      sim->status == MODEL_STIFF && !fmu->is_exchange
          ? "the model is too stiff for the FMU's own solver; import it for model exchange"
          : model_message(sim->status);
  return complain(fmu, FMU_ERROR, cause, sim->culprit);
}

static void forget_results(fmu_snapshot* s) { s->is_current = s->has_rates = s->has_outputs = 0; }

static int reset(fmu_instance* fmu) {
  fmu_snapshot* const s = &fmu->now;
  memset(s, 0, sizeof *s);
  memcpy(s->knobs, default_knobs, sizeof s->knobs);
  for (int i = 0; i < STATES; ++i) s->starts[i] = NAN;
  s->sim.parameters = model_defaults;
  s->time = MODEL_T_START;
  s->rtol = MODEL_RTOL;
  s->span = MODEL_SPAN;
  s->has_new_knobs = 1;
  return FMU_FINE;
}

static fmu_instance* instantiate(const char* name, const char* token, int is_exchange,
                                 void (*logger)(void), void* environment) {
  if (name == NULL) name = "";
  fmu_instance* const fmu = calloc(1, sizeof *fmu + strlen(name) + 1);
  if (fmu == NULL) return NULL;
  strcpy(fmu->name, name);
  fmu->is_exchange = is_exchange;
  fmu->logger = logger;
  fmu->environment = environment;
  reset(fmu);
  if (token != NULL && strcmp(token, fmu_token()) == 0) return fmu;
  refuse(fmu, "this binary belongs to another modelDescription.xml");
  free(fmu);
  return NULL;
}

// An importer may give a far stop time for a run with no end, so that can only shorten the span.
static int set_up(fmu_instance* fmu, double rtol, double t_start, double t_stop) {
  fmu_snapshot* const s = &fmu->now;
  if (s->is_initialised) return refuse(fmu, "the run has begun; reset the instance first");
  s->time = t_start;
  s->rtol = rtol > 0 ? rtol : MODEL_RTOL;
  s->span = t_stop > t_start ? fmin(t_stop - t_start, MODEL_SPAN) : MODEL_SPAN;
  forget_results(s);
  return FMU_FINE;
}

static void begin(fmu_instance* fmu) {
  fmu_snapshot* const s = &fmu->now;
  model_start(&s->sim, &s->sim.parameters, s->time);
  s->sim.rtol = s->rtol;
  s->sim.span = s->span;
  for (int i = 0; i < STATES; ++i) {
    if (!isnan(s->starts[i])) s->sim.state[i] = s->starts[i];
    s->start_sizes[i] = fabs(s->sim.state[i]);
  }
  if (fmu->is_exchange) {
    begin_exchange(s);
  } else {
    model_advance(&s->sim, 0);
  }
}

// Takes over what the importer has set. Until it has initialised the instance, the run begins anew.
static int take_values(fmu_instance* fmu) {
  fmu_snapshot* const s = &fmu->now;
  if (s->lines.are_set) s->lines.set_at = s->time;
  s->lines.are_set = 0;
  if (s->has_new_knobs) {
    apply_knobs(&s->sim.parameters, s->knobs);
    for (int pass = 0; !s->is_initialised && pass < FMU_KEPT_STARTS; ++pass)
      keep_starts(&s->sim.parameters, &s->sim.parameters);
    const int broken = broken_assumption(&s->sim.parameters);
    if (broken >= 0) {
      return complain(fmu, FMU_ERROR,
                      "this value is not allowed, or gives other equations than those exported; "
                      "try it with `malkus export --set`",
                      label(assumption_labels, broken));
    }
    s->has_new_knobs = 0;
  }
  if (!s->is_current && !s->is_initialised) {
    begin(fmu);
  } else if (!s->is_current && !fmu->is_exchange) {
    model_advance(&s->sim, s->sim.elapsed);
  }
  s->is_current = 1;
  return verdict(fmu);
}

static int initialise(fmu_instance* fmu) {
  const int status = take_values(fmu);
  fmu->now.is_initialised = status == FMU_FINE;
  return status;
}

// Computes the rates, and in model exchange the guards, the unknowns and the delayed values.
static int compute_rates_once(fmu_instance* fmu, int wants_rates) {
  fmu_snapshot* const s = &fmu->now;
  if (take_values(fmu) != FMU_FINE) return FMU_ERROR;
  const int inputs = wants_rates && s->time != s->lines.set_at ? FMU_ON_LINES : FMU_AS_SET;
  if (s->has_rates == inputs) return FMU_FINE;
  if (!fmu->is_exchange) {
    find_motion(&s->sim, fmax(s->sim.elapsed, s->sim.work.t0), s->sim.state, s->rate);
  } else if (inputs == FMU_ON_LINES) {
    evaluate_on_lines(s);
  } else {
    evaluate_point(s);
  }
  s->has_rates = inputs;
  return FMU_FINE;
}

static int compute_outputs_once(fmu_instance* fmu) {
  fmu_snapshot* const s = &fmu->now;
  if (s->has_outputs) return FMU_FINE;
  if ((fmu->is_exchange ? compute_rates_once(fmu, 0) : take_values(fmu)) != FMU_FINE)
    return FMU_ERROR;
  model_outputs(&s->sim.parameters, s->time, fmu->is_exchange ? s->sim.work.point : s->sim.state,
                s->output);
  //@ if switches
  model_mix_outputs(&s->sim, s->output);
  if (s->sim.work.slide.count > 0) s->has_rates = 0;  // The guards are now those of one side.
  //@ end
  s->has_outputs = 1;
  return FMU_FINE;
}

static int get_value(fmu_instance* fmu, unsigned reference, double* value) {
  fmu_snapshot* const s = &fmu->now;
  if (reference >= FMU_END) return refuse(fmu, "there is no such value reference");
  const int number = (int)reference;
  if (number < FMU_STATES) {
    *value = number == 0 ? s->time : s->knobs[number];
    return FMU_FINE;
  }
  const int is_output = number >= FMU_OUTPUTS && number < FMU_INDICATORS;
  if ((number < FMU_RATES ? take_values(fmu)
       : is_output        ? compute_outputs_once(fmu)
                          : compute_rates_once(fmu, number < FMU_OUTPUTS)))
    return FMU_ERROR;
  *value = number < FMU_RATES     ? s->sim.state[number - FMU_STATES]
           : number < FMU_OUTPUTS ? s->rate[number - FMU_RATES]
           : is_output            ? s->output[number - FMU_OUTPUTS]
                                  : indicator(s, number - FMU_INDICATORS);
  if (isfinite(*value)) return FMU_FINE;
  const char* const culprit =
      is_output ? label(output_labels, number - FMU_OUTPUTS)
                : label(state_labels, number - (number < FMU_RATES ? FMU_STATES : FMU_RATES));
  // In model exchange the importer may only be trying this point, and can then try another.
  return complain(fmu, fmu->is_exchange ? FMU_DISCARD : FMU_ERROR, model_message(MODEL_UNDEFINED),
                  culprit);
}

static int set_value(fmu_instance* fmu, unsigned reference, double value) {
  fmu_snapshot* const s = &fmu->now;
  if (reference == 0 || reference >= FMU_RATES)
    return refuse(fmu, "only inputs, parameters and states can be set");
  const int number = (int)reference;
  if (number < FMU_LINES) s->lines.are_set = 1;
  if (number >= FMU_STATES) {
    if (!s->is_initialised && isnan(value)) return refuse(fmu, "a start value is not a number");
    (s->is_initialised ? s->sim.state : s->starts)[number - FMU_STATES] = value;
  } else if (value == s->knobs[number]) {
    return FMU_FINE;
  } else if (number >= FMU_CONSTANTS) {
    return refuse(fmu, "a constant shapes the model, so only `malkus export --set` can change it");
  } else {
    s->knobs[number] = value;
    s->has_new_knobs = 1;
  }
  forget_results(s);
  return FMU_FINE;
}

// With no references, it gets the block from `first` up to `end`.
static int get_values(fmu_instance* fmu, const unsigned* references, size_t count, double* values,
                      int first, int end) {
  int status = FMU_FINE;
  if (references == NULL && count != (size_t)(end - first))
    return refuse(fmu, "the array has the wrong length");
  for (size_t i = 0; i < count && status != FMU_ERROR; ++i) {
    const int own =
        get_value(fmu, references ? references[i] : (unsigned)(first + (int)i), values + i);
    if (own > status) status = own;
  }
  return status;
}

static int set_values(fmu_instance* fmu, const unsigned* references, size_t count,
                      const double* values, int first, int end) {
  if (references == NULL && count != (size_t)(end - first))
    return refuse(fmu, "the array has the wrong length");
  for (size_t i = 0; i < count; ++i) {
    if (set_value(fmu, references ? references[i] : (unsigned)(first + (int)i), values[i]))
      return FMU_ERROR;
  }
  return FMU_FINE;
}

static int only_reals(const void* fmu, size_t count) {
  return count == 0 ? FMU_FINE : refuse(fmu, "all variables of this FMU are doubles");
}

// Whether the call is one for this kind of instance, and its values have been taken over.
static int is_ready(fmu_instance* fmu, int for_exchange) {
  if (fmu->is_exchange != for_exchange) return !refuse(fmu, "the instance is of the other kind");
  if (!fmu->now.is_initialised) return !refuse(fmu, "the instance has not been initialised");
  return take_values(fmu) == FMU_FINE;
}

// ---- Co-simulation ----

static int co_simulate(fmu_instance* fmu, double t, double h) {
  fmu_snapshot* const s = &fmu->now;
  if (!is_ready(fmu, 0)) return FMU_ERROR;
  if (has_stopped(fmu)) return FMU_FINE;
  // Importers sum their steps in different ways.
  if (!(h >= 0 && t >= s->time - 1e-3 * h - 1e-12 * fabs(t)))
    return refuse(fmu, "a step cannot begin before the end of the last; restore a saved state");
  //@ if predictors
  const long long unconverged = s->sim.unconverged;
  //@ end
  const double target = fmax(t + h - s->sim.t_start, s->sim.elapsed);
  model_advance(&s->sim, target);
  s->time = s->sim.elapsed < target ? s->sim.t_start + s->sim.elapsed : t + h;
  s->has_rates = s->has_outputs = 0;
  //@ if predictors
  if (s->sim.status == MODEL_OK && s->sim.unconverged > unconverged)
    return complain(fmu, FMU_WARNING, "a predictive controller did not converge", "");
  //@ end
  return verdict(fmu);
}
