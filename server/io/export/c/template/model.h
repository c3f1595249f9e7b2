//@ title
//
// Written by `malkus export --to c`. It is C99, needs only libm and never allocates.
//
//   static model_simulation sim;
//   model_start(&sim, &model_defaults, MODEL_T_START);
//   while (model_step(&sim, 0.01) == MODEL_OK) {
//     // Read sim.state, and change sim.parameters as a controller would.
//   }

#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#ifdef __cplusplus
extern "C" {
#endif

//@ constants

typedef struct {
  //@ parameters
} model_parameters;

extern const model_parameters model_defaults;

// `state` and `rate` have MODEL_STATE_COUNT elements, and `output` has MODEL_OUTPUT_COUNT.
//@ if extras
// Only the first MODEL_VARIABLE_COUNT are integrated. The others are held values, unknowns and
// delayed values, which a run keeps up to date and these functions take as given.
//@ end
void model_initial_state(const model_parameters* par, double* state);
void model_rates(const model_parameters* par, double t, const double* state, double* rate);
void model_outputs(const model_parameters* par, double t, const double* state, double* output);

typedef enum {
  MODEL_OK,
  MODEL_STOPPED,  // By an event. It is no failure.
  MODEL_BAD_ARGUMENT,
  MODEL_UNDEFINED,
  MODEL_STALLED,
  MODEL_STIFF,
  MODEL_SLIDING,
  MODEL_PILE_UP,
  //@ if unknowns delays starts
  MODEL_NO_SOLUTION,
  //@ end
  //@ if delays
  MODEL_NEGATIVE_DELAY,
  MODEL_FORGOTTEN,
  //@ end
  MODEL_CONFLICT
} model_status;

const char* model_message(model_status status);

// Private. Bounds on a value over a step, and on how much of that the step's stages may not see.
typedef struct {
  double low, high, hidden;
} model_range;

// Private. Whatever jumps or kinks keeps its mode while its guard stays in a cell.
typedef struct {
  int cells, placing, on_border, forced, crossed, passes_zero, returns, point_count;
  // If an event may be meant to keep the guard out of its present cell: the way in, as 1 or -1.
  int wall, was_turned;
  //@ if host
  int waits;  // While its guard lies on the border, it is not to leave that.
  //@ end
  const double* points;
  double guard, size;  // The size is that of the guard's terms.
  double noise, tolerance, largest;
  double mode, low, high, slack, next_mode;
  double before, band;  // A change within the band is no jump.
  double first_depth, peak, speed, speed_before;
  double rested_at, fired_at, longest_away, arrival_peak, highest_peak;
  double samples[9];
  model_range guard_range;
  // While it slides: its surface, counted from 1, and its modes on the two sides.
  int surface, has_jumped, heads_out;
  double sides[2], free_mode, slope;
} model_switch;

//@ if switches
enum { MODEL_MOST_SURFACES = MODEL_SWITCH_COUNT < 32 ? MODEL_SWITCH_COUNT : 32 };

// Private. A border that the state slides along, where the guard of the switch `lead` stays.
typedef struct {
  int lead, sign;  // With that sign, the guard rises from side 0 to side 1.
  double mix, noise, shift, rounding;
  double gains[MODEL_MOST_SURFACES];  // What each surface's jump adds to the guard's rate.
  double jump[MODEL_STATE_COUNT + 1];
} model_surface;

// Private. The work of sliding.
typedef struct {
  int count;
  double reach;
  double base[MODEL_STATE_COUNT + 1], noise[MODEL_STATE_COUNT + 1];
  double probe[MODEL_STATE_COUNT + 1], spare[MODEL_STATE_COUNT + 1];
  double outputs[3][MODEL_OUTPUT_COUNT + 1];
  model_surface surfaces[MODEL_MOST_SURFACES];
} model_slide;

//@ end

//@ if clocks
// Private. The next tick comes (first + count*spacing)/scale after the start.
typedef struct {
  double period, offset;
  double first, count, spacing, scale;
  double start;  // t_start*scale if that is whole, else NaN.
} model_clock;

//@ end
//@ if unknowns
// Private. The work of Newton's method.
typedef struct {
  double values[MODEL_STATE_COUNT], sizes[MODEL_STATE_COUNT], direction[MODEL_STATE_COUNT];
  double lu[MODEL_UNKNOWN_COUNT][MODEL_UNKNOWN_COUNT], row_sizes[MODEL_UNKNOWN_COUNT];
  double x[MODEL_UNKNOWN_COUNT], scales[MODEL_UNKNOWN_COUNT];
  double first[MODEL_UNKNOWN_COUNT], first_residuals[MODEL_UNKNOWN_COUNT];  // Of a path,
  double from[MODEL_UNKNOWN_COUNT], predicted[MODEL_UNKNOWN_COUNT];         // and of a move on it.
  int pivots[MODEL_UNKNOWN_COUNT], is_unsolved, has_failed, worst;
  double failed_at;
  const char* culprit;
} model_newton;

//@ end
//@ if delays
// Private. A signal from the time `from` on. The samples span `length` from `origin`.
typedef struct {
  double from, origin, length, samples[9];
  int order;
} model_piece;

// Private. It reads the stretch of its history from `low` to `high`.
typedef struct {
  double lag, first_lag, longest, largest;
  double low, high, earliest_read, latest_read;
  double draft[9];
  int oldest, count;
  model_piece pieces[MODEL_HISTORY];
} model_delay;

//@ end
// A run. It can be large, so make it static. Its arrays have a spare element, since C has no empty
// ones.
typedef struct {
  // These may be changed between calls.
  model_parameters parameters;
  double state[MODEL_STATE_COUNT + 1];
  double rtol, atol;  // With an atol of 0, each variable is held to rtol times its own size.
  double span;        // The expected length of the run. It scales the steps, and ends nothing.

  // These are only to be read.
  double t_start, elapsed;  // The time is their sum.
  model_status status;      // Once it is not MODEL_OK, the run has ended.
  const char* culprit;      // The variable, switch or event at fault, or "".
  //@ if predictors
  long long unconverged;  // The ticks at which a predictive controller only used its best plan.
  //@ end

  struct {  // Private.
    model_parameters par;
    double shown[MODEL_STATE_COUNT + 1];
    // The current step holds from t0 to t1. Its polynomial starts at y, and was made for length.
    double t0, t1, length, h, fixed_h;
    double y[MODEL_STATE_COUNT + 1], dense[4][MODEL_STATE_COUNT + 1];
    double k[7][MODEL_STATE_COUNT + 1], point[MODEL_STATE_COUNT + 1];
    double rate[MODEL_STATE_COUNT + 1], slope[MODEL_STATE_COUNT + 1];
    double error[MODEL_STATE_COUNT + 1], noise[MODEL_STATE_COUNT + 1];
    double largest[MODEL_STATE_COUNT + 1], lost[MODEL_STATE_COUNT + 1];
    double trial[MODEL_STATE_COUNT + 1];
    model_range state_range[MODEL_STATE_COUNT + 1], rate_range[MODEL_STATE_COUNT + 1];
    int ends_at_instant, must_switch, starts_at_instant, stiff_steps, slow_reviews, worst,
        last_event;
    long steps;
    double reviewed_at, last_instant, blur;
    double carry;  // What `elapsed` lacks of the exact sum of the fixed steps.
    //@ if switches
    // After the model's switches comes one for each surface, whose guard is the mix.
    model_switch switches[MODEL_SWITCH_COUNT + MODEL_MOST_SURFACES + 1];
    model_slide slide;
    //@ else
    model_switch switches[MODEL_SWITCH_COUNT + 1];
    //@ end
    double when[MODEL_EVENT_COUNT + 1], period[MODEL_EVENT_COUNT + 1];
    double beats[MODEL_EVENT_COUNT + 1];
    unsigned char held[MODEL_EVENT_COUNT + 1], due[MODEL_EVENT_COUNT + 1];
    unsigned char assigned[MODEL_STATE_COUNT + 1];
    //@ if extras
    double full[MODEL_STATE_COUNT + 1];
    //@ end
    //@ if clocks
    model_clock clocks[MODEL_CLOCK_COUNT];
    //@ end
    //@ if unknowns delays
    // Their values at the start of the step, and how far rounding moves them.
    double anchor[MODEL_STATE_COUNT + 1], spread[MODEL_STATE_COUNT + 1];
    //@ end
    //@ if unknowns
    model_newton newton;
    //@ end
    //@ if delays
    double instant, next_arrival;
    int order, first_arrived;
    model_delay delays[MODEL_DELAY_COUNT];
    //@ end
  } work;
} model_simulation;

// Begins a run from the start values that those parameters give.
model_status model_start(model_simulation* sim, const model_parameters* par, double t_start);

// One Runge-Kutta step of length h, with no error control, for a control loop. It is divided only
// where a switch, an event or a narrow pulse falls within it.
model_status model_step(model_simulation* sim, double h);

// Goes on until that time since the start, in steps that keep to the tolerances. At the instant of
// an event it gives the state after it.
model_status model_advance(model_simulation* sim, double elapsed);

//@ if switches
// Corrects the outputs of the run's present state, if that slides along a switch. An output that
// jumps there, such as a friction force, gets the value that keeps the state on the switch.
void model_mix_outputs(model_simulation* sim, double* output);
//@ end

#ifdef __cplusplus
}
#endif

#endif
