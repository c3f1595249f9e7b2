// ---- FMI 3 ----

// Sources that are linked into a program name their functions after the model. A shared library
// does not.
#if !defined FMI3_FUNCTION_PREFIX && (!defined __PIC__ || defined __PIE__)
#define FMI3_FUNCTION_PREFIX model_
#endif

// An importer that compiles the sources brings the standard's headers. Without them, these types
// are all that a shared library needs.
#ifdef __has_include
#if !__has_include("fmi3Functions.h")
#define FMU_LACKS_HEADERS
#endif
#endif
#ifdef FMU_LACKS_HEADERS
typedef int fmi3Status, fmi3DependencyKind, fmi3IntervalQualifier;
typedef void (*fmi3LogMessageCallback)(void*, fmi3Status, const char*, const char*);
typedef void (*fmi3IntermediateUpdateCallback)(void), (*fmi3ClockUpdateCallback)(void);
typedef void (*fmi3LockPreemptionCallback)(void), (*fmi3UnlockPreemptionCallback)(void);
#else
#include "fmi3Functions.h"
#endif

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

static void log_text(const fmu_instance* fmu, int status, const char* text) {
  ((fmi3LogMessageCallback)fmu->logger)(fmu->environment, status, categories[status], text);
}

const char* fmi3GetVersion(void) { return "3.0"; }

fmi3Status fmi3SetDebugLogging(void* fmu, _Bool on, size_t count, const char* const wanted[]) {
  return FMU_FINE;
}

void* fmi3InstantiateModelExchange(const char* name, const char* token, const char* resources,
                                   _Bool visible, _Bool logs, void* environment,
                                   fmi3LogMessageCallback logger) {
  return instantiate(name, token, 1, (void (*)(void))logger, environment);
}

void* fmi3InstantiateCoSimulation(const char* name, const char* token, const char* resources,
                                  _Bool visible, _Bool logs, _Bool uses_event_mode,
                                  _Bool may_return_early, const uint32_t watched[], size_t count,
                                  void* environment, fmi3LogMessageCallback logger,
                                  fmi3IntermediateUpdateCallback watcher) {
  fmu_instance* const fmu = instantiate(name, token, 0, (void (*)(void))logger, environment);
  if (fmu != NULL) fmu->may_return_early = may_return_early;
  if (fmu == NULL || !uses_event_mode) return fmu;
  refuse(fmu, "in co-simulation this FMU handles its own events, and has no event mode");
  free(fmu);
  return NULL;
}

void* fmi3InstantiateScheduledExecution(const char* name, const char* token, const char* resources,
                                        _Bool visible, _Bool logs, void* environment,
                                        fmi3LogMessageCallback logger, fmi3ClockUpdateCallback a,
                                        fmi3LockPreemptionCallback b,
                                        fmi3UnlockPreemptionCallback c) {
  return NULL;
}

void fmi3FreeInstance(void* fmu) { free(fmu); }

fmi3Status fmi3EnterInitializationMode(void* fmu, _Bool has_rtol, double rtol, double t_start,
                                       _Bool has_stop, double t_stop) {
  return set_up(fmu, has_rtol ? rtol : NAN, t_start, has_stop ? t_stop : NAN);
}

fmi3Status fmi3ExitInitializationMode(void* fmu) { return initialise(fmu); }

fmi3Status fmi3Terminate(void* fmu) { return FMU_FINE; }

fmi3Status fmi3Reset(void* fmu) { return reset(fmu); }

fmi3Status fmi3GetFloat64(void* fmu, const uint32_t references[], size_t count, double values[],
                          size_t room) {
  if (room != count) return refuse(fmu, "the array has the wrong length");
  return get_values(fmu, references, count, values, 0, 0);
}

fmi3Status fmi3SetFloat64(void* fmu, const uint32_t references[], size_t count,
                          const double values[], size_t room) {
  if (room != count) return refuse(fmu, "the array has the wrong length");
  return set_values(fmu, references, count, values, 0, 0);
}

#define FMU_OTHER_TYPE(get, set, type)                                                      \
  fmi3Status get(void* fmu, const uint32_t references[], size_t count, type values[],       \
                 size_t room) {                                                             \
    return only_reals(fmu, count);                                                          \
  }                                                                                         \
  fmi3Status set(void* fmu, const uint32_t references[], size_t count, type const values[], \
                 size_t room) {                                                             \
    return only_reals(fmu, count);                                                          \
  }
FMU_OTHER_TYPE(fmi3GetFloat32, fmi3SetFloat32, float)
FMU_OTHER_TYPE(fmi3GetInt8, fmi3SetInt8, int8_t)
FMU_OTHER_TYPE(fmi3GetUInt8, fmi3SetUInt8, uint8_t)
FMU_OTHER_TYPE(fmi3GetInt16, fmi3SetInt16, int16_t)
FMU_OTHER_TYPE(fmi3GetUInt16, fmi3SetUInt16, uint16_t)
FMU_OTHER_TYPE(fmi3GetInt32, fmi3SetInt32, int32_t)
FMU_OTHER_TYPE(fmi3GetUInt32, fmi3SetUInt32, uint32_t)
FMU_OTHER_TYPE(fmi3GetInt64, fmi3SetInt64, int64_t)
FMU_OTHER_TYPE(fmi3GetUInt64, fmi3SetUInt64, uint64_t)
FMU_OTHER_TYPE(fmi3GetBoolean, fmi3SetBoolean, _Bool)
FMU_OTHER_TYPE(fmi3GetString, fmi3SetString, const char*)

fmi3Status fmi3GetFMUState(void* fmu, void** saved) { return save(fmu, saved); }

fmi3Status fmi3SetFMUState(void* fmu, void* saved) { return restore(fmu, saved); }

fmi3Status fmi3FreeFMUState(void* fmu, void** saved) { return discard(saved); }

fmi3Status fmi3SerializedFMUStateSize(void* fmu, void* saved, size_t* size) {
  *size = serial_size;
  return FMU_FINE;
}

fmi3Status fmi3SerializeFMUState(void* fmu, void* saved, uint8_t bytes[], size_t size) {
  return serialise(fmu, saved, bytes, size);
}

fmi3Status fmi3DeserializeFMUState(void* fmu, const uint8_t bytes[], size_t size, void** saved) {
  return deserialise(fmu, bytes, size, saved);
}

fmi3Status fmi3EnterEventMode(void* fmu) { return enter_event(fmu); }

fmi3Status fmi3UpdateDiscreteStates(void* fmu, _Bool* needs_more, _Bool* stops,
                                    _Bool* has_new_nominals, _Bool* has_new_states, _Bool* has_next,
                                    double* next) {
  int has_changed = 0;
  *next = HUGE_VAL;
  const int status = update(fmu, &has_changed, next);
  *needs_more = *has_new_nominals = 0;
  *stops = has_stopped(fmu);
  *has_new_states = has_changed;
  *has_next = *next < HUGE_VAL;
  return status;
}

fmi3Status fmi3EnterContinuousTimeMode(void* fmu) { return FMU_FINE; }

fmi3Status fmi3CompletedIntegratorStep(void* fmu, _Bool is_final, _Bool* needs_event,
                                       _Bool* stops) {
  int needs = 0;
  const int status = note_completion(fmu, &needs);
  *needs_event = needs;
  *stops = 0;
  return status;
}

fmi3Status fmi3SetTime(void* fmu, double t) { return set_time(fmu, t); }

fmi3Status fmi3SetContinuousStates(void* fmu, const double values[], size_t count) {
  return set_values(fmu, NULL, count, values, FMU_STATES, FMU_RATES);
}

fmi3Status fmi3GetContinuousStates(void* fmu, double values[], size_t count) {
  return get_values(fmu, NULL, count, values, FMU_STATES, FMU_RATES);
}

fmi3Status fmi3GetContinuousStateDerivatives(void* fmu, double values[], size_t count) {
  return get_values(fmu, NULL, count, values, FMU_RATES, FMU_OUTPUTS);
}

fmi3Status fmi3GetEventIndicators(void* fmu, double values[], size_t count) {
  return get_values(fmu, NULL, count, values, FMU_INDICATORS, FMU_END);
}

fmi3Status fmi3GetNominalsOfContinuousStates(void* fmu, double values[], size_t count) {
  return get_nominals(fmu, values, count);
}

fmi3Status fmi3GetNumberOfContinuousStates(void* fmu, size_t* count) {
  *count = STATES;
  return FMU_FINE;
}

fmi3Status fmi3GetNumberOfEventIndicators(void* fmu, size_t* count) {
  *count = FMU_END - FMU_INDICATORS;
  return FMU_FINE;
}

fmi3Status fmi3DoStep(void* instance, double t, double h, _Bool is_final, _Bool* needs_event,
                      _Bool* stops, _Bool* is_early, double* reached) {
  fmu_instance* const fmu = instance;
  const int status = co_simulate(fmu, t, h);
  *needs_event = 0;
  *stops = has_stopped(fmu);
  *reached = fmu->now.time;
  *is_early = fmu->may_return_early && *stops && *reached < t + h;
  return status;
}

// The standard wants these to be there, though modelDescription.xml does not offer them.
#define FMU_LACKS(name, ...) \
  fmi3Status name(__VA_ARGS__) { return refuse(fmu, "this FMU does not offer " #name); }
#define FMU_SOME void *fmu, const uint32_t a[], size_t b
FMU_LACKS(fmi3GetBinary, FMU_SOME, size_t c[], const uint8_t* d[], size_t e)
FMU_LACKS(fmi3SetBinary, FMU_SOME, const size_t c[], const uint8_t* const d[], size_t e)
FMU_LACKS(fmi3GetClock, FMU_SOME, _Bool c[])
FMU_LACKS(fmi3SetClock, FMU_SOME, const _Bool c[])
FMU_LACKS(fmi3GetNumberOfVariableDependencies, void* fmu, uint32_t a, size_t* b)
FMU_LACKS(fmi3GetVariableDependencies, void* fmu, uint32_t a, size_t b[], uint32_t c[], size_t d[],
          fmi3DependencyKind e[], size_t f)
FMU_LACKS(fmi3GetDirectionalDerivative, FMU_SOME, const uint32_t c[], size_t d, const double e[],
          size_t f, double g[], size_t h)
FMU_LACKS(fmi3GetAdjointDerivative, FMU_SOME, const uint32_t c[], size_t d, const double e[],
          size_t f, double g[], size_t h)
FMU_LACKS(fmi3EnterConfigurationMode, void* fmu)
FMU_LACKS(fmi3ExitConfigurationMode, void* fmu)
FMU_LACKS(fmi3GetIntervalDecimal, FMU_SOME, double c[], fmi3IntervalQualifier d[])
FMU_LACKS(fmi3GetIntervalFraction, FMU_SOME, uint64_t c[], uint64_t d[], fmi3IntervalQualifier e[])
FMU_LACKS(fmi3GetShiftDecimal, FMU_SOME, double c[])
FMU_LACKS(fmi3GetShiftFraction, FMU_SOME, uint64_t c[], uint64_t d[])
FMU_LACKS(fmi3SetIntervalDecimal, FMU_SOME, const double c[])
FMU_LACKS(fmi3SetIntervalFraction, FMU_SOME, const uint64_t c[], const uint64_t d[])
FMU_LACKS(fmi3SetShiftDecimal, FMU_SOME, const double c[])
FMU_LACKS(fmi3SetShiftFraction, FMU_SOME, const uint64_t c[], const uint64_t d[])
FMU_LACKS(fmi3EvaluateDiscreteStates, void* fmu)
FMU_LACKS(fmi3EnterStepMode, void* fmu)
FMU_LACKS(fmi3GetOutputDerivatives, FMU_SOME, const int32_t c[], double d[], size_t e)
FMU_LACKS(fmi3ActivateModelPartition, void* fmu, uint32_t a, double b)
