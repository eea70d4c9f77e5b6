/* The trace files behind some traffic. Each is read once and fitted once, however often the traffic
 * is opened again with other options. */
#ifndef SCENARIOS_TRAFFIC_TRAFFIC_FILES_H
#define SCENARIOS_TRAFFIC_TRAFFIC_FILES_H

#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"
#include "traces/trace.h"

typedef struct {
    const char *key; /* its path, and how it was read */
    const Trace *trace;
    const cJSON *fitted; /* the workload that is like it; NULL until one is asked for */
} TrafficFile;

typedef struct TrafficFiles {
    Arena *arena;
    const Scenario *scenario;
    const struct TrafficFiles *earlier; /* may be NULL */
    Notes *notes;
    VECTOR(TrafficFile) files;
} TrafficFiles;

/* The scenario's reading options, such as --columns, apply to the first file alone. */
bool traffic_files_read(TrafficFiles *files, const char *path, const Trace **trace,
                        KvsimError *error);
bool traffic_files_fit(TrafficFiles *files, const char *path, const cJSON **workload,
                       KvsimError *error);
/* Refuses reading options where no file was read. */
bool traffic_files_check(const TrafficFiles *files, KvsimError *error);

#endif
