/* A policy is a process. A request is an asynchronous slice on its replica's track, with a slice
 * inside it for each stage. */
#include <inttypes.h>

#include "analysis/studies/run/watch/exports.h"
#include "analysis/studies/run/watch/gauges.h"

typedef struct {
    const Export *export;
    FILE *stream;
    size_t process;
    int64_t slices;
    GaugeReader fleet, prefillers;
} PerfettoWriter;

/* Leaves the event open for more members. Times are in microseconds. */
static void start_event(const PerfettoWriter *writer, char phase, const char *name, int64_t time_ns)
{
    fprintf(writer->stream,
            ",\n{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%zu,\"tid\":0,\"ts\":%" PRId64 ".%03" PRId64,
            phase, name, writer->process, time_ns / 1000, time_ns % 1000);
}

static void start_edge(const PerfettoWriter *writer, char phase, const char *name, int64_t time_ns)
{
    start_event(writer, phase, name, time_ns);
    fprintf(writer->stream, ",\"cat\":\"request\",\"id\":%" PRId64, writer->slices);
}

static void write_edge(const PerfettoWriter *writer, char phase, const char *name, int64_t time_ns)
{
    start_edge(writer, phase, name, time_ns);
    fputc('}', writer->stream);
}

/* A stage lasts until the next that the request reached. */
static void write_stages(const PerfettoWriter *writer, const KvsimOutcome *outcome)
{
    const bool is_split = writer->fleet.config->prefill != NULL && outcome->prefill_replica >= 0;
    const struct {
        const char *name;
        int64_t start_ns;
    } stages[] = {{is_split ? "prefill queue" : "queue", outcome->arrival_ns},
                  {"prefill", outcome->scheduled_ns},
                  {"wait for decoder", is_split ? outcome->prefilled_ns : -1},
                  {"KV copy", is_split ? outcome->copy_start_ns : -1},
                  {"decode queue", is_split ? outcome->copy_end_ns : -1},
                  {"decode", outcome->first_token_ns},
                  {NULL, outcome->finish_ns}};
    size_t open = 0;
    for (size_t next = 1; next < COUNT_OF(stages); next++) {
        if (stages[next].start_ns >= stages[open].start_ns) {
            write_edge(writer, 'b', stages[open].name, stages[open].start_ns);
            write_edge(writer, 'e', stages[open].name, stages[next].start_ns);
            open = next;
        }
    }
}

static bool write_request(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    PerfettoWriter *writer = context;
    char track[32] = "admission control";
    if (outcome->replica >= 0) {
        snprintf(track, sizeof track, "%s %d", export_pool_noun(writer->export), outcome->replica);
    }
    writer->slices++;
    start_edge(writer, 'b', track, outcome->arrival_ns);
    fprintf(writer->stream,
            ",\"args\":{\"id\":%" PRId64 ",\"status\":\"%s\",\"prompt_tokens\":%d,"
            "\"cached_tokens\":%d,\"output_tokens\":%d,\"preemptions\":%d}}",
            outcome->id, kvsim_end_name(outcome->end), outcome->prompt_tokens,
            outcome->cached_tokens, outcome->output_tokens, outcome->preemptions);
    write_stages(writer, outcome);
    write_edge(writer, 'e', track, outcome->finish_ns);
    return outputs_check(writer->export->outputs, writer->stream, error);
}

static void write_preemption(void *context, const KvsimMoment *moment)
{
    const PerfettoWriter *writer = context;
    if (moment->kind == KVSIM_MOMENT_PREEMPTED) {
        start_event(writer, 'i', "preempted", moment->time_ns);
        fprintf(writer->stream,
                ",\"s\":\"p\",\"args\":{\"id\":%" PRId64 ",\"for_id\":%" PRId64 ",\"replica\":%d}}",
                moment->id, moment->other_id, moment->replica);
    }
}

static void write_counter(const PerfettoWriter *writer, const char *name, int64_t time_ns,
                          const Gauges *gauges, Gauge first, Gauge last)
{
    start_event(writer, 'C', name, time_ns);
    for (Gauge gauge = first; gauge <= last; gauge++) {
        fprintf(writer->stream, "%s\"%s\":%" PRId64, gauge == first ? ",\"args\":{" : ",",
                gauge_name(gauge), gauges->values[gauge]);
    }
    fputs("}}", writer->stream);
}

static int64_t write_counters(void *context, const KvsimSample *sample)
{
    PerfettoWriter *writer = context;
    const int64_t time_ns = sample->time_ns;
    const Gauges gauges = gauges_read(&writer->fleet, sample);
    write_counter(writer, "blocks", time_ns, &gauges, GAUGE_ACTIVE_BLOCKS, GAUGE_EMPTY_BLOCKS);
    write_counter(writer, "requests", time_ns, &gauges, GAUGE_RUNNING, GAUGE_WAITING);
    write_counter(writer, "events", time_ns, &gauges, GAUGE_PREEMPTIONS, GAUGE_REJECTIONS);
    if (writer->fleet.config->prefill != NULL) {
        const Gauges own = gauges_read(&writer->prefillers, sample);
        write_counter(writer, "prefillers' blocks", time_ns, &own, GAUGE_ACTIVE_BLOCKS,
                      GAUGE_EMPTY_BLOCKS);
        write_counter(writer, "prefillers' requests", time_ns, &own, GAUGE_RUNNING, GAUGE_WAITING);
    }
    return next_tick_ns(time_ns, writer->export->interval_ns);
}

static const char *process_name_event(Arena *arena, size_t process, const char *policy)
{
    cJSON *event = json_object(arena);
    json_add_string(arena, event, "ph", "M");
    json_add_string(arena, event, "name", "process_name");
    json_add_integer(arena, event, "pid", (int64_t)process);
    json_add_string(arena, json_add_object(arena, event, "args"), "name", policy);
    return json_print(arena, event, false);
}

bool perfetto_write(const Export *export, FILE *stream, KvsimError *error)
{
    PerfettoWriter writer = {.export = export, .stream = stream};
    const KvsimObserver observer = {&writer, write_request, write_preemption, write_counters};
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", stream);
    for (size_t i = 0; i < export->plan->policies.count; i++) {
        const char *policy = export->plan->policies.items[i];
        writer.process = i + 1;
        writer.fleet = (GaugeReader){.config = &export->plan->config};
        writer.prefillers = (GaugeReader){.config = &export->plan->config, .prefillers_only = true};
        fprintf(stream, "%s\n%s", i > 0 ? "," : "",
                process_name_event(export->arena, writer.process, policy));
        if (!export_replay(export, policy, &observer, error)) {
            return false;
        }
    }
    fputs("\n]}\n", stream);
    return true;
}
