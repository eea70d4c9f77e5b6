/* Tells the files of a server apart by their content, and reads them in the order in which each can
 * build on the last: logs, manifests, benchmarks, metrics. It opens only the files it is given. */
#ifndef SCENARIOS_IMPORT_FILES_H
#define SCENARIOS_IMPORT_FILES_H

#include "scenarios/import/benchmark.h"
#include "scenarios/import/metrics.h"

typedef enum {
    SERVER_FILE_LOG,
    SERVER_FILE_CONFIG,
    SERVER_FILE_MANIFEST,
    SERVER_FILE_SCRIPT,
    SERVER_FILE_BENCHMARK,
    SERVER_FILE_SCRAPE,
    SERVER_FILE_QUERY,
    SERVER_FILE_MODEL,
    SERVER_FILE_TRACE,
    SERVER_FILE_KINDS
} ServerFileKind;

enum {
    MAX_SERVER_FILE_MIB = 128
};

typedef struct {
    const char *path, *name; /* the name is for messages */
    const char *text;        /* NULL for a trace that is too large to hold */
    double modified_s;       /* NaN if unknown */
    ServerFileKind kind;     /* from server_files_read() */
    const cJSON *documents;  /* an array, if it is JSON or YAML */
} ServerFile;

/* What the files held beside the server's settings. */
typedef struct {
    MeasuredTraffic traffic; /* its `source` is NULL without metrics */
    BenchmarkRuns benchmarks;
    bool has_kind[SERVER_FILE_KINDS];
} ServerEvidence;

/* Fills all but `kind` and `documents`. The file may be gzipped or in UTF-16. */
bool server_file_load(Arena *arena, const char *path, ServerFile *file, KvsimError *error);
/* `interval_s` is as for metrics_read(). */
bool server_files_read(Server *server, ServerFile *files, size_t count, double interval_s,
                       ServerEvidence *evidence, KvsimError *error);
/* "a start-up log" */
const char *server_file_kind_name(ServerFileKind kind);

#endif
