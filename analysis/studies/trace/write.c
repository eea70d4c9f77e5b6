#include "analysis/studies/trace/write.h"

#include <strings.h>

#include "analysis/common/outputs.h"
#include "scenarios/parse/files.h"
#include "scenarios/traffic/traffic.h"
#include "sim/base/text.h"
#include "traces/transforms/stream.h"
#include "traces/writers/hash_ids.h"
#include "traces/writers/writer.h"

enum {
    ROWS_PER_CHECK = 1 << 14
};

typedef struct {
    const Study *study;
    Notes notes;
    Traffic *traffic;
    FILE *file;
    TraceWriter writer;
    int64_t last_ns, prompt_tokens, output_tokens;
} Writing;

/* Takes the ending off `length` if the name has it. */
static bool strip_ending(const char *name, size_t *length, const char *ending)
{
    const size_t size = strlen(ending);
    const bool found = *length >= size && strncasecmp(name + *length - size, ending, size) == 0;
    *length -= found ? size : 0;
    return found;
}

static TraceWriter choose_writer(const Writing *writing, bool named_csv)
{
    const Scenario *scenario = writing->study->scenario;
    TraceWriter writer = {.hash_block_size =
                              (int32_t)scenario_integer(scenario, "out-hash-block-size"),
                          .trace = traffic_trace(writing->traffic),
                          .lacks_times = traffic_facts(writing->traffic)->lacks_times};
    const TraceFacts *facts = writer.trace != NULL ? trace_facts(writer.trace) : NULL;
    writer.turns_are_in_order = !scenario_has(scenario, "jitter") &&
                                (facts == NULL || (facts->identity & TRACE_SEGMENTS) == 0);
    if (scenario_is(scenario, "format", "mooncake")) {
        writer.format = WRITE_MOONCAKE;
        writer.hash_block_size =
            writer.hash_block_size > 0 ? writer.hash_block_size : MOONCAKE_BLOCK_SIZE;
        writer.ids_are_chained = facts != NULL && strcmp(facts->format, "mooncake") == 0 &&
                                 !scenario_has(scenario, "mix") &&
                                 !scenario_given(scenario, "loop");
    } else if (scenario_is(scenario, "format", "csv") ||
               (named_csv && scenario_is(scenario, "format", "native"))) {
        writer.format = WRITE_CSV;
    }
    return writer;
}

/* Finds the columns of a CSV file, and whether a Mooncake file's ids can all stay as they are. */
static bool survey(TraceWriter *writer, const KvsimSource *source, KvsimError *error)
{
    KvsimRequest request;
    KvsimNext next;
    for (int64_t row = 0; (next = source_next(source, &request, error)) == KVSIM_NEXT_REQUEST;
         row++) {
        writer_survey(writer, &request, row);
        writer->ids_are_chained =
            writer->ids_are_chained && segments_are_blocks(&request, writer->hash_block_size) &&
            request.segments[request.segment_count - 1].end_token == request.prompt_tokens;
    }
    return next == KVSIM_NEXT_END && source->rewind(source->context, error);
}

static bool write_rows(Writing *writing, const KvsimSource *source, KvsimError *error)
{
    const double expected = (double)traffic_facts(writing->traffic)->expected_requests;
    TraceWriter *writer = &writing->writer;
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(source, &request, error)) == KVSIM_NEXT_REQUEST) {
        writing->last_ns = MAX(writing->last_ns, request.arrival_ns);
        writing->prompt_tokens += request.prompt_tokens;
        writing->output_tokens += request.output_tokens;
        if (!writer_add(writer, &request, error)) {
            return false;
        }
        if (writer->rows % ROWS_PER_CHECK == 0) {
            progress_report(&writing->study->progress,
                            MIN(share_of((double)writer->rows, expected), 1));
            if (!outputs_check(writing->study->outputs, writing->file, error)) {
                return false;
            }
        }
    }
    return next == KVSIM_NEXT_END;
}

static bool write_trace(Writing *writing, const char *path, KvsimError *error)
{
    Arena *arena = writing->study->arena;
    size_t length = strlen(path);
    const bool gzip = strip_ending(path, &length, ".gz");
    TraceWriter *writer = &writing->writer;
    *writer = choose_writer(writing, strip_ending(path, &length, ".csv"));
    const KvsimSource source = writer->format == WRITE_MOONCAKE
                                   ? traffic_timed_source(arena, writing->traffic)
                                   : traffic_source(arena, writing->traffic);
    if ((writer->format == WRITE_CSV || writer->ids_are_chained) &&
        !survey(writer, &source, error)) {
        return false;
    }
    Sink *sink = sink_create(arena, writing->file, gzip);
    writer_start(writer, sink);
    if (!write_rows(writing, &source, error)) {
        return false;
    }
    sink_finish(sink);
    if (writer->format == WRITE_MOONCAKE && !writer->ids_are_chained) {
        notes_add(
            &writing->notes,
            "A Mooncake file keeps times to the millisecond and shared prefixes to %d tokens. "
            "A turn that waits for a reply gets an estimated time; priorities, routing and "
            "measurements are left out.",
            writer->hash_block_size);
    }
    return true;
}

static cJSON *describe(const Writing *writing, const char *command, const char *path)
{
    static const char *const formats[] = {
        [WRITE_JSON_LINES] = "jsonl", [WRITE_CSV] = "csv", [WRITE_MOONCAKE] = "mooncake"};
    Arena *arena = writing->study->arena;
    const Scenario *scenario = writing->study->scenario;
    cJSON *result = result_create(arena, command, scenario);
    traffic_describe(arena, writing->traffic, json_add_object(arena, result, "trace"));
    json_add_string(arena, result, "out", path);
    json_add_string(arena, result, "workload_out", scenario_text(scenario, "save-workload"));
    if (path != NULL) {
        json_add_string(arena, result, "format", formats[writing->writer.format]);
        json_add_integer(arena, result, "requests", writing->writer.rows);
        json_add_number(arena, result, "duration_s",
                        ns_to_s(writing->last_ns - writing->writer.first_ns));
        json_add_integer(arena, json_add_object(arena, result, "prompt_tokens"), "sum",
                         writing->prompt_tokens);
        json_add_integer(arena, json_add_object(arena, result, "output_tokens"), "sum",
                         writing->output_tokens);
    }
    notes_to_json(arena, &writing->notes, result);
    return result;
}

static bool save_workload(const Writing *writing, KvsimError *error)
{
    Arena *arena = writing->study->arena;
    const char *path = scenario_text(writing->study->scenario, "save-workload");
    if (path == NULL) {
        return true;
    }
    const cJSON *workload = traffic_workload(writing->traffic);
    const char *text = json_print(arena, workload, true);
    if (strlen(text) >= LARGEST_DOCUMENT_BYTES) {
        text = json_print(arena, workload, false);
    }
    if (strlen(text) >= LARGEST_DOCUMENT_BYTES) {
        return FAIL(error, "the workload is over %d MiB, and could not be read back",
                    LARGEST_DOCUMENT_BYTES >> 20);
    }
    return outputs_write(writing->study->outputs, path, text_format(arena, "%s\n", text), error);
}

/* `path` is NULL where only the workload is saved. */
static bool write_traffic(const Study *study, const char *command, const char *path, cJSON **result,
                          KvsimError *error)
{
    Writing writing = {.study = study, .notes = {.arena = study->arena}};
    if ((path != NULL && !outputs_open(study->outputs, path, &writing.file, error)) ||
        !traffic_open(study->arena, study->scenario, NULL, &writing.notes, &writing.traffic,
                      error) ||
        !save_workload(&writing, error) || (path != NULL && !write_trace(&writing, path, error))) {
        return false;
    }
    *result = describe(&writing, command, path);
    return true;
}

bool trace_convert_study(const Study *study, cJSON **result, KvsimError *error)
{
    const char *path = scenario_text(study->scenario, "out");
    if (path == NULL) {
        return FAIL(error, "name the file to write after the one to read; - is standard output");
    }
    return write_traffic(study, "trace convert", path, result, error);
}

bool trace_generate_study(const Study *study, cJSON **result, KvsimError *error)
{
    const Scenario *scenario = study->scenario;
    const char *path = scenario_text(scenario, "out");
    if (!traffic_is_named(scenario)) {
        return FAIL(error, "say what to generate: a workload file, --preset NAME or --like TRACE");
    }
    if (path == NULL && !scenario_has(scenario, "save-workload")) {
        path = "-";
    }
    if (path == NULL &&
        (scenario_given(scenario, "format") || scenario_given(scenario, "out-hash-block-size"))) {
        return FAIL(error, "there is no trace to give that format: add --out FILE");
    }
    return write_traffic(study, "trace generate", path, result, error);
}
