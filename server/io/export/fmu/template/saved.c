// ---- Saved states ----

static int save(fmu_instance* fmu, void** saved) {
  if (*saved == NULL) *saved = malloc(sizeof fmu->now);
  if (*saved == NULL) return refuse(fmu, "there is no memory for the state");
  memcpy(*saved, &fmu->now, sizeof fmu->now);
  return FMU_FINE;
}

static int restore(fmu_instance* fmu, const void* saved) {
  if (saved == NULL) return refuse(fmu, "no state is given");
  memcpy(&fmu->now, saved, sizeof fmu->now);
  return FMU_FINE;
}

static int discard(void** saved) {
  if (saved == NULL) return FMU_FINE;
  free(*saved);
  *saved = NULL;
  return FMU_FINE;
}

// The bytes of a snapshot are followed by their checksum.
static const size_t serial_size = sizeof(fmu_snapshot) + sizeof(uint64_t);

// FNV-1a. It also covers which FMU and which kind of instance the bytes are for.
static uint64_t checksum(const fmu_instance* fmu, const unsigned char* bytes) {
  uint64_t sum = 0xcbf29ce484222325ULL + (uint64_t)fmu->is_exchange;
  for (const char* c = fmu_token(); *c; ++c) sum = (sum ^ (unsigned char)*c) * 0x100000001b3ULL;
  for (size_t i = 0; i < sizeof(fmu_snapshot); ++i) sum = (sum ^ bytes[i]) * 0x100000001b3ULL;
  return sum;
}

static int serialise(const fmu_instance* fmu, const void* saved, unsigned char* bytes,
                     size_t size) {
  if (saved == NULL || size < serial_size)
    return refuse(fmu, "there is no state, or no room for it");
  const uint64_t sum = checksum(fmu, saved);
  memcpy(bytes, saved, sizeof(fmu_snapshot));
  memcpy(bytes + sizeof(fmu_snapshot), &sum, sizeof sum);
  return FMU_FINE;
}

static int deserialise(const fmu_instance* fmu, const unsigned char* bytes, size_t size,
                       void** saved) {
  const uint64_t sum = size < serial_size ? 0 : checksum(fmu, bytes);
  if (size < serial_size || memcmp(bytes + sizeof(fmu_snapshot), &sum, sizeof sum) != 0)
    return refuse(fmu, "the state is damaged, or belongs to another FMU or kind of instance");
  fmu_snapshot* const s = calloc(1, sizeof *s);
  const double** const points = malloc((SWITCHES + 1) * sizeof *points);
  if (s == NULL || points == NULL) {
    free(s);
    free(points);
    return refuse(fmu, "there is no memory for the state");
  }
  // The pointers may be those of another process. An evaluation tells where the tables lie in this.
  model_switch* const switches = s->sim.work.switches;
  dynamics(&model_defaults, 0, s->sim.state, switches, s->rate, s->sim.work.when);
  for (int i = 0; i < SWITCHES; ++i) points[i] = switches[i].points;
  memcpy(s, bytes, sizeof *s);
  for (int i = 0; i < SWITCHES; ++i) switches[i].points = points[i];
  free(points);
  s->sim.culprit = "";
  //@ if unknowns
  if (s->sim.work.newton.culprit != NULL) s->sim.work.newton.culprit = "";
  //@ end
  *saved = s;
  return FMU_FINE;
}
