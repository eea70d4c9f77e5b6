#include "scenarios/import/files.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "scenarios/import/log.h"
#include "scenarios/import/manifest.h"
#include "scenarios/parse/files.h"
#include "traces/text/input.h"
#include "traces/text/yaml.h"
#include "traces/trace.h"

enum {
    MAX_JSON_LINES = 1001
};

const char *server_file_kind_name(ServerFileKind kind)
{
    static const char *const names[SERVER_FILE_KINDS] = {
        [SERVER_FILE_LOG] = "a log",
        [SERVER_FILE_CONFIG] = "a --config file",
        [SERVER_FILE_MANIFEST] = "a manifest",
        [SERVER_FILE_SCRIPT] = "a launch line",
        [SERVER_FILE_BENCHMARK] = "a benchmark's summary",
        [SERVER_FILE_SCRAPE] = "a scrape of /metrics",
        [SERVER_FILE_QUERY] = "a Prometheus query",
        [SERVER_FILE_MODEL] = "a model's config",
        [SERVER_FILE_TRACE] = "a trace"};
    return names[kind];
}

bool server_file_load(Arena *arena, const char *path, ServerFile *file, KvsimError *error)
{
    const bool is_input = strcmp(path, "-") == 0;
    struct stat status;
    Input input;
    *file =
        (ServerFile){.path = path, .name = is_input ? "standard input" : path, .modified_s = NAN};
    if (!is_input && stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode)) {
            return FAIL(error, "%s is a folder: name the files in it, as in %s/*", path, path);
        }
        file->modified_s = S_ISREG(status.st_mode) ? (double)status.st_mtim.tv_sec +
                                                         (double)status.st_mtim.tv_nsec * 1e-9
                                                   : NAN;
    }
    if (!input_open(arena, path, &input, error) ||
        !input_want(&input, (size_t)MAX_SERVER_FILE_MIB << 20, error)) {
        error_prefix(error, "%s", file->name);
        return false;
    }
    /* A log that was rotated under its writer starts with NULs. */
    char *text = input.ended ? (char *)input.at : NULL;
    for (char *at = text;
         at != NULL && (at = memchr(at, '\0', (size_t)(input.end - at))) != NULL;) {
        *at = ' ';
    }
    file->text = text;
    return true;
}

/* ---- Telling them apart ---- */

/* One document, or one on each line. Python writes Infinity and NaN, which JSON lacks. */
static const cJSON *parse_json(Arena *arena, const char *text)
{
    cJSON *documents = json_add_array(arena, json_object(arena), "documents");
    Arena *scratch = arena_child(arena);
    char *copy = text_copy(scratch, text, strlen(text));
    static const char *const not_json[][2] = {{": Infinity", ": null    "}, {": NaN", ":null"}};
    for (size_t i = 0; i < COUNT_OF(not_json); i++) {
        for (char *at = copy; (at = strstr(at, not_json[i][0])) != NULL;) {
            memcpy(at, not_json[i][1],
                   strlen(not_json[i][1])); /* NOLINT(bugprone-not-null-terminated-result) */
        }
    }
    cJSON *document = NULL;
    KvsimError ignored;
    if (json_parse(scratch, "", copy, strlen(copy), &document, &ignored)) {
        json_add_copy(arena, documents, NULL, document);
        copy[0] = '\0';
    }
    const char *line = copy;
    for (int count = 0; count < MAX_JSON_LINES && *line != '\0'; count++) {
        const size_t length = strcspn(line, "\n");
        if (!json_parse(scratch, "", line, length, &document, &ignored) ||
            !benchmark_is_summary(document)) {
            break;
        }
        json_add_copy(arena, documents, NULL, document);
        line += length + strspn(line + length, " \r\n");
    }
    arena_destroy(scratch);
    return documents;
}

static ServerFileKind kind_of_json(Arena *arena, const cJSON *first)
{
    if (prometheus_is_query(first)) {
        return SERVER_FILE_QUERY;
    }
    if (benchmark_is_summary(first)) {
        const bool has_means =
            json_at(first, "mean_ttft_ms") != NULL || json_at(first, "request_count") != NULL;
        return json_at(first, "input_lens") != NULL &&
                       (json_at(first, "start_times") != NULL || !has_means)
                   ? SERVER_FILE_TRACE
                   : SERVER_FILE_BENCHMARK;
    }
    if (json_at(first, "model_type") != NULL) {
        return SERVER_FILE_MODEL;
    }
    if (json_at(first, "kind") != NULL) {
        return SERVER_FILE_MANIFEST;
    }
    return json_at(first, "max_model_len") != NULL && config_file_is_known(arena, first)
               ? SERVER_FILE_CONFIG
               : SERVER_FILE_TRACE;
}

/* Whether some line is a key and its colon, as in any YAML that could be meant. */
static bool has_yaml_key(const char *text)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    for (const char *line = text; *line != '\0'; line += strspn(line, "\r\n")) {
        const size_t length = strspn(line, letters);
        if (length > 0 && line[length] == ':' && strchr(" \t\r\n", line[length + 1]) != NULL) {
            return true;
        }
        line += strcspn(line, "\r\n");
    }
    return false;
}

/* What is nothing else is tried as a trace. */
static bool detect(Arena *arena, ServerFile *file, KvsimError *error)
{
    const char *text = file->text;
    file->kind = SERVER_FILE_TRACE;
    if (text == NULL) {
        return true;
    }
    if (text[strspn(text, " \t\r\n")] == '{') {
        file->documents = parse_json(arena, text + strspn(text, " \t\r\n"));
        file->kind = kind_of_json(arena, file->documents->child);
        file->kind =
            file->documents->child == NULL && log_is_known(text) ? SERVER_FILE_LOG : file->kind;
    } else if (prometheus_is_scrape(text)) {
        file->kind = SERVER_FILE_SCRAPE;
    } else if (strstr(text, "Successful requests:") != NULL) {
        file->documents = benchmark_parse_printed(arena, text);
        file->kind = SERVER_FILE_BENCHMARK;
    } else if (log_is_known(text) && strstr(text, "apiVersion:") == NULL) {
        file->kind = SERVER_FILE_LOG;
    } else if (has_yaml_key(text)) {
        cJSON *documents = NULL;
        if (!yaml_parse(arena, file->name, text, strlen(text), &documents, error)) {
            return strstr(text, ".Values.") != NULL; /* a Helm template gets a message of its own */
        }
        file->documents = documents;
        file->kind = config_file_is_known(arena, documents->child) ? SERVER_FILE_CONFIG
                                                                   : SERVER_FILE_MANIFEST;
    } else if (strlen(text) < MAX_SCRIPT_BYTES && text_names_an_engine(text)) {
        file->kind = SERVER_FILE_SCRIPT;
    }
    return true;
}

/* ---- Reading them ---- */

typedef struct {
    Server *server;
    ServerEvidence *evidence;
    ServerConfigFiles configs;
    Metrics metrics;
    size_t other_files; /* than those passed over and the one being read */
    KvsimError *error;
} FileReader;

static bool read_trace(FileReader *reader, ServerFile *file)
{
    Server *server = reader->server;
    Arena *scratch = arena_child(server->arena);
    Trace *trace = NULL;
    KvsimError cause = {.status = KVSIM_BAD_INPUT};
    const bool is_trace =
        strcmp(file->path, "-") != 0 &&
        (file->text != NULL ? trace_load_bytes(scratch, file->name, file->text, strlen(file->text),
                                               &(TraceOptions){0}, &trace, &cause)
                            : trace_load(scratch, file->path, &(TraceOptions){0}, &trace, &cause));
    arena_destroy(scratch);
    file->kind = SERVER_FILE_TRACE;
    if (is_trace) {
        const ServerSource source = {file->name, TRUST_RUNNING, false};
        const char *model = json_string_at(cJSON_GetArrayItem(file->documents, 0), "model_id",
                                           NULL); /* a benchmark's */
        return server_set(server, source, "trace", file->path, reader->error) &&
               (model == NULL || server_set_model(server, source, model, reader->error));
    }
    if (file->text == NULL) {
        return FAIL(reader->error,
                    "%s is over %d MiB, and is no trace. Of a log, the start is "
                    "enough: cut it with `head`",
                    file->name, MAX_SERVER_FILE_MIB);
    }
    cJSON *unread = NULL;
    const char *start = file->text + strspn(file->text, " \t\r\n");
    const bool is_meant_as_json = (start[0] == '{' && start[1] != '{') ||
                                  strstr(start, "\n{\"") != NULL || strstr(start, "\n{\n") != NULL;
    if (is_meant_as_json && strstr(start, "}\n{") == NULL &&
        !json_parse(server->arena, file->name, file->text, strlen(file->text), &unread,
                    reader->error)) {
        return false;
    }
    if (strstr(file->text, ".Values.") != NULL) {
        return FAIL(reader->error,
                    "%s is a Helm template. Import its values, or what `helm template` prints",
                    file->name);
    }
    return FAIL(
        reader->error,
        "%s %s. `kvsim import` takes a manifest, Helm values, a --config file, a launch "
        "line, a start-up log, /metrics or a Prometheus query, and a benchmark's summary; if "
        "this is a trace, `kvsim trace stats` says what is wrong with it",
        file->name,
        file->text[strspn(file->text, " \t\r\n")] == '\0'
            ? "is empty"
            : "has nothing of a vLLM or SGLang server that kvsim knows");
}

/* A folder of manifests has services, volumes and secrets too. */
static bool pass_over(FileReader *reader, const ServerFile *file)
{
    if (json_at(file->documents->child, "kind") == NULL || reader->other_files == 0) {
        return false;
    }
    reader->other_files--;
    notes_add(&reader->server->notes, "%s starts no vLLM or SGLang server, and is passed over.",
              file->name);
    return true;
}

static bool read_file(FileReader *reader, ServerFile *file)
{
    Server *server = reader->server;
    KvsimError *error = reader->error;
    bool found = false;
    bool good = true;
    const cJSON *document = NULL;
    switch (file->kind) {
    case SERVER_FILE_LOG:
        return log_read(server, file->name, file->text, error);
    case SERVER_FILE_CONFIG:
        VECTOR_PUSH(
            server->arena, &reader->configs,
            (ServerConfigFile){file->name, path_base(file->path), file->documents->child, false});
        return true;
    case SERVER_FILE_MANIFEST:
        return manifest_read(server, file->name, file->documents, &reader->configs, &found,
                             error) &&
               (found || pass_over(reader, file) || read_trace(reader, file));
    case SERVER_FILE_SCRIPT:
        return manifest_read_script(server, file->name, file->text, &reader->configs, &found,
                                    error) &&
               (found || read_trace(reader, file));
    case SERVER_FILE_BENCHMARK:
        cJSON_ArrayForEach (document, file->documents) {
            good = good && benchmark_read(server, file->name, document,
                                          &reader->evidence->benchmarks, error);
        }
        return good;
    case SERVER_FILE_SCRAPE:
        return prometheus_read_scrape(&reader->metrics, file->name, file->text, file->modified_s,
                                      error);
    case SERVER_FILE_QUERY:
        return prometheus_read_query(&reader->metrics, file->name, file->documents->child, error);
    case SERVER_FILE_MODEL:
        return true;
    default:
        return read_trace(reader, file);
    }
}

static bool count_replicas_in_pods(Server *server, bool of_prefillers, KvsimError *error)
{
    const double each = server->roles[of_prefillers].replicas_per_pod;
    ServerSetting *pods =
        server_setting(server, of_prefillers ? "prefill_replicas" : "replicas", false);
    if (each <= 1 || (pods != NULL && pods->source.trust == TRUST_USER)) {
        return true;
    }
    server_assume(server, "Each of SGLang's %.0f data-parallel ranks counts as a replica.", each);
    ServerSource source = {"SGLang's --dp-size", TRUST_ASSUMED, false};
    if (pods != NULL) {
        source = pods->source;
        pods->source.trust = TRUST_ASSUMED;
        source.trust = TRUST_MANIFEST;
    }
    return server_set_number(server, source, of_prefillers ? "prefill-replicas" : "replicas",
                             each * (pods != NULL ? pods->value->valuedouble : 1), error);
}

bool server_files_read(Server *server, ServerFile *files, size_t count, double interval_s,
                       ServerEvidence *evidence, KvsimError *error)
{
    FileReader reader = {server, evidence, .metrics = {.arena = server->arena},
                         .other_files = count - 1, .error = error};
    *evidence = (ServerEvidence){0};
    bool good = true;
    for (size_t i = 0; good && i < count; i++) {
        good = detect(server->arena, &files[i], error) &&
               (files[i].kind != SERVER_FILE_MODEL ||
                server_set_model(server, (ServerSource){files[i].name, TRUST_USER, false},
                                 files[i].path, error));
    }
    ServerFileKind *kinds = ARENA_ARRAY(server->arena, ServerFileKind, count);
    for (size_t i = 0; i < count; i++) {
        kinds[i] = files[i].kind;
    }
    for (ServerFileKind kind = 0; kind < SERVER_FILE_KINDS; kind++) {
        for (size_t i = 0; good && i < count; i++) {
            good = kinds[i] != kind || read_file(&reader, &files[i]);
            evidence->has_kind[files[i].kind] |= kinds[i] == kind;
        }
    }
    for (size_t i = 0; good && i < reader.configs.count; i++) {
        good = reader.configs.items[i].used ||
               config_file_read(server, &reader.configs.items[i], error);
    }
    good = good && count_replicas_in_pods(server, false, error) &&
           count_replicas_in_pods(server, true, error);
    if (good && interval_s > 0 && reader.metrics.scrapes.count == 0) {
        return FAIL(error, "--interval is the time that metrics cover, and no file holds any");
    }
    return good && (reader.metrics.scrapes.count == 0 ||
                    metrics_read(server, &reader.metrics, interval_s, &evidence->traffic, error));
}
