//@ title
// Exported by Malkus. It needs only libm, allocates nothing, and has no memory of its own.

#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#ifdef __cplusplus
extern "C" {
#endif

//@ constants

// They may be changed between ticks.
typedef struct {
  //@ parameters
} model_parameters;

extern const model_parameters model_defaults;

// What a tick reads.
typedef struct {
  //@ inputs
} model_inputs;

// What it computes. Hold them until the next tick.
typedef struct {
  //@ outputs
} model_outputs;

// What one tick leaves for the next.
typedef struct {
  //@ state
} model_state;

// Call it before the first tick.
void model_start(const model_parameters* par, model_state* state);

// Call it once in each period. It returns 0. If an input or a result is not finite, it returns 1
// instead, and leaves the state and the outputs as they were.
//@ if predictors
// It also returns 1 if a lower bound is above the upper. A tick that does not converge returns 0,
// with the best moves that it found, and counts itself in the state's `unconverged`.
//@ end
int model_tick(const model_parameters* par, model_state* state, const model_inputs* in,
               model_outputs* out);

#ifdef __cplusplus
}
#endif

#endif
