// ---- FMI 2 ----

// Sources that are linked into a program name their functions after the model. A shared library
// does not.
#if !defined FMI2_FUNCTION_PREFIX && (!defined __PIC__ || defined __PIE__)
#define FMI2_FUNCTION_PREFIX model_
#endif

// An importer that compiles the sources brings the standard's headers. Without them, these types
// are all that a shared library needs.
#ifdef __has_include
#if !__has_include("fmi2Functions.h")
#define FMU_LACKS_HEADERS
#endif
#endif
#ifdef FMU_LACKS_HEADERS
typedef int fmi2Status, fmi2Type, fmi2StatusKind;
typedef void (*fmi2CallbackLogger)(void*, const char*, fmi2Status, const char*, const char*, ...);
typedef struct {
  fmi2CallbackLogger logger;
  void (*not_used[3])(void);
  void* componentEnvironment;
} fmi2CallbackFunctions;
typedef struct {
  int newDiscreteStatesNeeded, terminateSimulation, nominalsOfContinuousStatesChanged;
  int valuesOfContinuousStatesChanged, nextEventTimeDefined;
  double nextEventTime;
} fmi2EventInfo;
enum { fmi2ModelExchange = 0, fmi2LastSuccessfulTime = 2, fmi2Terminated = 3 };
#else
#include "fmi2Functions.h"
#endif

#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

// The logger takes % as printf does, and # as the start of a value reference.
static void log_text(const fmu_instance* fmu, int status, const char* text) {
  char escaped[2 * FMU_LONGEST_MESSAGE], *end = escaped;
  for (; *text; *end++ = *text++) {
    if (*text == '%' || *text == '#') *end++ = *text;
  }
  *end = 0;
  ((fmi2CallbackLogger)fmu->logger)(fmu->environment, fmu->name, status, categories[status],
                                    escaped);
}

const char* fmi2GetTypesPlatform(void) { return "default"; }

const char* fmi2GetVersion(void) { return "2.0"; }

fmi2Status fmi2SetDebugLogging(void* fmu, int on, size_t count, const char* const wanted[]) {
  return FMU_FINE;
}

void* fmi2Instantiate(const char* name, fmi2Type kind, const char* token, const char* resources,
                      const fmi2CallbackFunctions* callbacks, int visible, int logs) {
  return instantiate(name, token, kind == fmi2ModelExchange,
                     callbacks ? (void (*)(void))callbacks->logger : NULL,
                     callbacks ? callbacks->componentEnvironment : NULL);
}

void fmi2FreeInstance(void* fmu) { free(fmu); }

fmi2Status fmi2SetupExperiment(void* fmu, int has_rtol, double rtol, double t_start, int has_stop,
                               double t_stop) {
  return set_up(fmu, has_rtol ? rtol : NAN, t_start, has_stop ? t_stop : NAN);
}

fmi2Status fmi2EnterInitializationMode(void* fmu) { return FMU_FINE; }

fmi2Status fmi2ExitInitializationMode(void* fmu) { return initialise(fmu); }

fmi2Status fmi2Terminate(void* fmu) { return FMU_FINE; }

fmi2Status fmi2Reset(void* fmu) { return reset(fmu); }

fmi2Status fmi2GetReal(void* fmu, const unsigned references[], size_t count, double values[]) {
  return get_values(fmu, references, count, values, 0, 0);
}

fmi2Status fmi2SetReal(void* fmu, const unsigned references[], size_t count,
                       const double values[]) {
  return set_values(fmu, references, count, values, 0, 0);
}

#define FMU_OTHER_TYPE(get, set, type)                                                        \
  fmi2Status get(void* fmu, const unsigned references[], size_t count, type values[]) {       \
    return only_reals(fmu, count);                                                            \
  }                                                                                           \
  fmi2Status set(void* fmu, const unsigned references[], size_t count, type const values[]) { \
    return only_reals(fmu, count);                                                            \
  }
FMU_OTHER_TYPE(fmi2GetInteger, fmi2SetInteger, int)
FMU_OTHER_TYPE(fmi2GetBoolean, fmi2SetBoolean, int)
FMU_OTHER_TYPE(fmi2GetString, fmi2SetString, const char*)

fmi2Status fmi2GetFMUstate(void* fmu, void** saved) { return save(fmu, saved); }

fmi2Status fmi2SetFMUstate(void* fmu, void* saved) { return restore(fmu, saved); }

fmi2Status fmi2FreeFMUstate(void* fmu, void** saved) { return discard(saved); }

fmi2Status fmi2SerializedFMUstateSize(void* fmu, void* saved, size_t* size) {
  *size = serial_size;
  return FMU_FINE;
}

fmi2Status fmi2SerializeFMUstate(void* fmu, void* saved, char bytes[], size_t size) {
  return serialise(fmu, saved, (unsigned char*)bytes, size);
}

fmi2Status fmi2DeSerializeFMUstate(void* fmu, const char bytes[], size_t size, void** saved) {
  return deserialise(fmu, (const unsigned char*)bytes, size, saved);
}

fmi2Status fmi2EnterEventMode(void* fmu) { return enter_event(fmu); }

fmi2Status fmi2NewDiscreteStates(void* fmu, fmi2EventInfo* info) {
  double next = HUGE_VAL;
  memset(info, 0, sizeof *info);
  const int status = update(fmu, &info->valuesOfContinuousStatesChanged, &next);
  info->terminateSimulation = has_stopped(fmu);
  info->nextEventTimeDefined = next < HUGE_VAL;
  info->nextEventTime = next;
  return status;
}

fmi2Status fmi2EnterContinuousTimeMode(void* fmu) { return FMU_FINE; }

fmi2Status fmi2CompletedIntegratorStep(void* fmu, int is_final, int* needs_event, int* stops) {
  *needs_event = *stops = 0;
  return note_completion(fmu, needs_event);
}

fmi2Status fmi2SetTime(void* fmu, double t) { return set_time(fmu, t); }

fmi2Status fmi2SetContinuousStates(void* fmu, const double values[], size_t count) {
  return set_values(fmu, NULL, count, values, FMU_STATES, FMU_RATES);
}

fmi2Status fmi2GetContinuousStates(void* fmu, double values[], size_t count) {
  return get_values(fmu, NULL, count, values, FMU_STATES, FMU_RATES);
}

fmi2Status fmi2GetDerivatives(void* fmu, double values[], size_t count) {
  return get_values(fmu, NULL, count, values, FMU_RATES, FMU_OUTPUTS);
}

fmi2Status fmi2GetEventIndicators(void* fmu, double values[], size_t count) {
  return get_values(fmu, NULL, count, values, FMU_INDICATORS, FMU_END);
}

fmi2Status fmi2GetNominalsOfContinuousStates(void* fmu, double values[], size_t count) {
  return get_nominals(fmu, values, count);
}

// A step that an event stops is not complete. The importer then asks whether, and when, that was.
fmi2Status fmi2DoStep(void* fmu, double t, double h, int is_final) {
  const int status = co_simulate(fmu, t, h);
  return status != FMU_ERROR && has_stopped(fmu) ? FMU_DISCARD : status;
}

fmi2Status fmi2GetBooleanStatus(void* fmu, const fmi2StatusKind kind, int* value) {
  *value = has_stopped(fmu);
  return kind == fmi2Terminated ? FMU_FINE : FMU_DISCARD;
}

fmi2Status fmi2GetRealStatus(void* fmu, const fmi2StatusKind kind, double* value) {
  get_value(fmu, 0, value);
  return kind == fmi2LastSuccessfulTime ? FMU_FINE : FMU_DISCARD;
}

fmi2Status fmi2GetStatus(void* fmu, const fmi2StatusKind kind, fmi2Status* value) {
  return FMU_DISCARD;
}

fmi2Status fmi2GetIntegerStatus(void* fmu, const fmi2StatusKind kind, int* value) {
  return FMU_DISCARD;
}

fmi2Status fmi2GetStringStatus(void* fmu, const fmi2StatusKind kind, const char** value) {
  return FMU_DISCARD;
}

// The standard wants these to be there, though modelDescription.xml does not offer them.
#define FMU_LACKS(name, ...) \
  fmi2Status name(__VA_ARGS__) { return refuse(fmu, "this FMU does not offer " #name); }
FMU_LACKS(fmi2CancelStep, void* fmu)
FMU_LACKS(fmi2GetDirectionalDerivative, void* fmu, const unsigned a[], size_t b, const unsigned c[],
          size_t d, const double e[], double f[])
FMU_LACKS(fmi2SetRealInputDerivatives, void* fmu, const unsigned a[], size_t b, const int c[],
          const double d[])
FMU_LACKS(fmi2GetRealOutputDerivatives, void* fmu, const unsigned a[], size_t b, const int c[],
          double d[])
