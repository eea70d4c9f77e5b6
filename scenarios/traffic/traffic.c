#include "scenarios/traffic/traffic.h"

#include <math.h>
#include <string.h>

#include "scenarios/parse/files.h"
#include "scenarios/parse/unused.h"
#include "scenarios/traffic/assumed_reuse.h"
#include "scenarios/traffic/conversations.h"
#include "scenarios/traffic/traffic_files.h"
#include "scenarios/traffic/workload_input.h"
#include "sim/base/hash.h"
#include "traces/transforms/pipeline.h"

enum {
    MAX_MIXED = 63
};

struct Traffic {
    TrafficFiles files;
    TrafficOrigin origins[1 + MAX_MIXED];
    Pipeline pipeline;
    const cJSON *workload;
    TrafficFacts facts;
};

/* What opening needs at every step. */
typedef struct {
    Arena *arena;
    const Scenario *scenario;
    Notes *notes;
    Traffic *traffic;
    KvsimError *error;
} Opening;

static bool refuse_any(const Opening *opening, const char *names, const char *reason)
{
    return refuse_unused(opening->arena, opening->scenario, names, reason, opening->error);
}

bool traffic_is_named(const Scenario *scenario)
{
    static const char *const names[] = {"trace", "preset",        "workload",
                                        "like",  "prompt-tokens", "lengths-from"};
    bool named = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        named |= scenario_has(scenario, names[i]);
    }
    return named;
}

bool traffic_check_named(const Scenario *scenario, KvsimError *error)
{
    return traffic_is_named(scenario) ||
           FAIL(error, "there are no requests to replay; give --trace FILE, or generate some "
                       "with --preset chat");
}

static bool check_options(const Opening *opening)
{
    const Scenario *scenario = opening->scenario;
    const int named = scenario_has(scenario, "trace") + scenario_has(scenario, "preset") +
                      scenario_has(scenario, "workload") + scenario_has(scenario, "like");
    if (!traffic_is_named(scenario)) {
        return FAIL(opening->error, "there are no requests: give --trace FILE, --preset NAME, "
                                    "--workload FILE or --like TRACE");
    }
    if (named > 1) {
        return FAIL(opening->error, "give only one of --trace, --preset, --workload and --like; "
                                    "--mix adds a trace to any of them");
    }
    if (scenario_has(scenario, "until") &&
        scenario_time_ns(scenario, "until") <= scenario_time_ns(scenario, "from")) {
        return FAIL(opening->error, "--until must be later than --from");
    }
    if (scenario_has(scenario, "sessions")) {
        return refuse_any(opening, "clients rate arrivals arrival-cv",
                          "cannot go with --sessions, which sets the load by itself");
    }
    return !scenario_has(scenario, "clients") ||
           refuse_any(opening, "rate arrivals arrival-cv",
                      "cannot go with --clients: a closed loop has no arrival times");
}

static TrafficOrigin *add_origin(Traffic *traffic, uint64_t checksum)
{
    const bool first = traffic->pipeline.origin_count == 0;
    traffic->facts.checksum = first ? checksum : hash_chain(traffic->facts.checksum, checksum);
    return &traffic->origins[traffic->pipeline.origin_count++];
}

/* ---- A generated workload ---- */

static bool fit_named(const Opening *opening, const char *option, const cJSON **fitted)
{
    const char *path = scenario_text(opening->scenario, option);
    return path == NULL ||
           traffic_files_fit(&opening->traffic->files, path, fitted, opening->error);
}

/* The clients take turns, so a limit is the same as a lower count. */
static bool settle_closed_loop(const Opening *opening, Workload *workload)
{
    Traffic *traffic = opening->traffic;
    traffic->facts.clients = workload_clients(workload);
    traffic->pipeline.clients = 0;
    if (traffic->pipeline.limit > 0) {
        workload->count = MIN(workload->count, traffic->pipeline.limit);
    }
    return refuse_any(opening, "from until warmup loop jitter mix",
                      "needs arrival times, and a closed loop has none: use --count or "
                      "--warmup-requests");
}

static bool open_workload(const Opening *opening)
{
    Traffic *traffic = opening->traffic;
    Fitted fitted = {0};
    cJSON *document = NULL;
    Workload *workload = ARENA_NEW(opening->arena, Workload);
    if (!fit_named(opening, "like", &fitted.like) ||
        !fit_named(opening, "lengths-from", &fitted.lengths) ||
        !workload_document(opening->arena, opening->scenario, fitted, &document, opening->error)) {
        return false;
    }
    if (!workload_read(opening->arena, document, workload, opening->error)) {
        error_prefix(opening->error, "workload");
        return false;
    }
    const char *text = json_print(opening->arena, document, false);
    add_origin(traffic, hash_text(text, strlen(text)))->workload = workload;
    traffic->workload = document;
    traffic->facts.format = "workload";
    traffic->facts.generated = true;
    traffic->facts.has_identity = workload_has_identity(workload);
    traffic->facts.expected_requests = workload->count;
    return workload_clients(workload) == 0 || traffic->pipeline.sessions > 0 ||
           settle_closed_loop(opening, workload);
}

/* ---- Recorded traces ---- */

static bool give_arrivals(const Opening *opening, TrafficOrigin *origin, double stated_rate_per_s)
{
    cJSON *object = json_object(opening->arena);
    Arrivals *arrivals = ARENA_NEW(opening->arena, Arrivals);
    origin->arrivals = arrivals;
    if (stated_rate_per_s > 0) {
        json_add_number(opening->arena, object, "rate", stated_rate_per_s);
    }
    return arrivals_apply_options(opening->arena, opening->scenario, object, opening->error) &&
           arrivals_read((Key){opening->arena, object, "arrivals", opening->error}, arrivals);
}

/* Statistics and conversions can do without times. A command that has an engine cannot, nor can
 * one file hold a mix of rows with and without them. */
static bool settle_missing_times(const Opening *opening, TrafficOrigin *origin, const char *path)
{
    const Scenario *scenario = opening->scenario;
    const double stated = trace_facts(origin->trace)->stated_rate_per_s;
    const bool has_rate = stated > 0 && stated <= HIGHEST_RATE_PER_S;
    const bool simulates = scenario_option(scenario, "max-num-seqs", &(KvsimError){0}) != NULL;
    const bool writes = scenario_option(scenario, "out-hash-block-size", &(KvsimError){0}) != NULL;
    if (arrivals_are_named(scenario)) {
        return give_arrivals(opening, origin, has_rate ? stated : 0);
    }
    if (scenario_has(scenario, "clients") || scenario_has(scenario, "sessions")) {
        return true;
    }
    if (stated <= 0) {
        const char *complaint = text_format(
            opening->arena,
            "%s has no arrival times that kvsim knows of: name their column with --columns "
            "arrival_s=NAME, make some with --rate PER_S, or run a closed loop with --clients N",
            path_base(path));
        notes_warn(opening->notes, "%s.", complaint);
        opening->traffic->facts.lacks_times = true;
        const bool needs_times = simulates || (writes && scenario_has(scenario, "mix"));
        return !needs_times || FAIL(opening->error, "%s", complaint);
    }
    if (!has_rate) {
        notes_add(opening->notes, "The benchmark sent all of its requests at once.");
    } else if (simulates || writes) {
        notes_add(opening->notes,
                  "The trace has no times, so arrivals are Poisson at its stated %g a second.",
                  stated);
        return give_arrivals(opening, origin, stated);
    }
    return true;
}

static bool open_trace(const Opening *opening, const char *path)
{
    Traffic *traffic = opening->traffic;
    const Trace *trace = NULL;
    if (!traffic_files_read(&traffic->files, path, &trace, opening->error)) {
        return false;
    }
    const TraceFacts *facts = trace_facts(trace);
    TrafficOrigin *origin = add_origin(traffic, facts->checksum);
    const bool first = origin == traffic->origins;
    origin->trace = trace;
    traffic->facts.format = first ? facts->format : traffic->facts.format;
    traffic->facts.has_replicas = facts->has_replicas && (first || traffic->facts.has_replicas);
    traffic->facts.has_identity |= facts->identity != 0;
    traffic->facts.expected_requests += facts->requests - facts->failed;
    if (!facts->has_times) {
        return settle_missing_times(opening, origin, path);
    }
    if (first && arrivals_are_named(opening->scenario)) {
        notes_add(opening->notes, "The trace's own arrival times were replaced.");
        return give_arrivals(opening, origin, 0);
    }
    traffic->facts.time_step_ns = MAX(traffic->facts.time_step_ns, facts->coarse_step_ns);
    return true;
}

static bool open_origins(const Opening *opening)
{
    const char *path = scenario_text(opening->scenario, "trace");
    size_t count = 0;
    const OptionValue *mixed = scenario_items(opening->scenario, "mix", &count);
    if (count > MAX_MIXED) {
        return FAIL(opening->error, "--mix takes at most %d traces", MAX_MIXED);
    }
    bool opened =
        path == NULL
            ? open_workload(opening)
            : refuse_any(opening, "count duration",
                         "is for generated traffic; cut a trace with --limit or --until") &&
                  refuse_any(opening, "prompt-tokens output-tokens lengths-from",
                             "is for generated traffic, and cannot go with --trace") &&
                  open_trace(opening, path);
    for (size_t i = 0; opened && i < count; i++) {
        opened = open_trace(opening, mixed[i].text);
    }
    return opened && traffic_files_check(&opening->traffic->files, opening->error);
}

/* ---- Transforms that depend on what was read ---- */

static bool settle_reuse(const Opening *opening)
{
    Traffic *traffic = opening->traffic;
    const Assumption assumption = {.arena = opening->arena,
                                   .scenario = opening->scenario,
                                   .notes = opening->notes,
                                   .origins = traffic->origins,
                                   .pipeline = &traffic->pipeline,
                                   .facts = &traffic->facts};
    return !scenario_has(opening->scenario, "assume-hit-rate") ||
           assume_reuse(&assumption, opening->error);
}

static void settle_jitter(const Opening *opening)
{
    Traffic *traffic = opening->traffic;
    const int64_t step_ns = traffic->facts.time_step_ns;
    if (scenario_is(opening->scenario, "jitter", "auto")) {
        traffic->pipeline.jitter_ns = step_ns;
        notes_add(opening->notes,
                  step_ns > 0 ? "Each arrival was delayed at random by up to %g s."
                              : "The timestamps are not coarse, so --jitter auto is %g s.",
                  ns_to_s(step_ns));
    }
}

void traffic_warn_of_false_bursts(const Traffic *traffic, Notes *notes)
{
    const int64_t step_ns = traffic->facts.time_step_ns;
    if (2 * traffic->pipeline.jitter_ns < step_ns && traffic->facts.clients == 0) {
        notes_warn(notes,
                   "Timestamps come in steps of %g s, so requests seem to arrive together. Such "
                   "false bursts can triple p95 TTFT: --jitter %gs spreads them.",
                   ns_to_s(step_ns), ns_to_s(step_ns));
    }
}

static bool check_rate_scale(const Opening *opening)
{
    const Traffic *traffic = opening->traffic;
    const TrafficOrigin *origin = traffic->origins;
    const TraceFacts *trace = origin->trace != NULL ? trace_facts(origin->trace) : NULL;
    if (traffic->facts.clients > 0) {
        return refuse_any(opening, "rate-scale",
                          traffic->facts.sessions > 0
                              ? "cannot speed up a closed loop: change --sessions"
                              : "cannot speed up a closed loop: change --clients");
    }
    if (scenario_given(opening->scenario, "rate-scale") && trace != NULL &&
        trace->first_arrival_ns == trace->last_arrival_ns && trace->followers == 0 &&
        origin->arrivals == NULL && traffic->pipeline.origin_count == 1 &&
        traffic->pipeline.jitter_ns == 0) {
        notes_warn(opening->notes, "The requests all arrive at once, so --rate-scale changes "
                                   "nothing: spread them with --rate.");
    }
    return true;
}

static void read_transforms(const Scenario *scenario, Traffic *traffic)
{
    traffic->pipeline = (Pipeline){.origins = traffic->origins,
                                   .seed = (uint64_t)scenario_integer(scenario, "seed"),
                                   .jitter_ns = scenario_time_ns(scenario, "jitter"),
                                   .from_ns = scenario_time_ns(scenario, "from"),
                                   .until_ns = scenario_time_ns(scenario, "until"),
                                   .passes = scenario_integer(scenario, "loop"),
                                   .rate_scale = scenario_number(scenario, "rate-scale"),
                                   .limit = scenario_integer(scenario, "limit"),
                                   .max_tokens = (int32_t)scenario_integer(scenario, "max-tokens"),
                                   .warmup_ns = scenario_time_ns(scenario, "warmup"),
                                   .warmup_requests = scenario_integer(scenario, "warmup-requests"),
                                   .clients = scenario_integer(scenario, "clients"),
                                   .sessions = scenario_integer(scenario, "sessions")};
    traffic->facts.sessions = traffic->pipeline.sessions;
    traffic->facts.clients = MAX(traffic->pipeline.clients, traffic->pipeline.sessions);
}

bool traffic_open(Arena *arena, const Scenario *scenario, const Traffic *earlier, Notes *notes,
                  Traffic **opened, KvsimError *error)
{
    Traffic *traffic = ARENA_NEW(arena, Traffic);
    const Opening opening = {arena, scenario, notes, traffic, error};
    TrafficFacts *facts = &traffic->facts;
    traffic->files = (TrafficFiles){.arena = arena,
                                    .scenario = scenario,
                                    .earlier = earlier != NULL ? &earlier->files : NULL,
                                    .notes = notes};
    read_transforms(scenario, traffic);
    if (!check_options(&opening) || !open_origins(&opening) || !settle_reuse(&opening) ||
        !check_rate_scale(&opening) ||
        !conversations_check(arena, scenario, &traffic->pipeline, notes, error)) {
        return false;
    }
    settle_jitter(&opening);
    const Pipeline *pipeline = &traffic->pipeline;
    facts->has_followers = pipeline_has_followers(pipeline);
    facts->transformed = !pipeline_is_plain(pipeline);
    facts->expected_requests *= MAX(pipeline->passes, 1);
    if (pipeline->limit > 0) {
        facts->expected_requests = MIN(facts->expected_requests, pipeline->limit);
    }
    *opened = traffic;
    return true;
}

KvsimSource traffic_source(Arena *arena, const Traffic *traffic)
{
    return pipeline_source(arena, &traffic->pipeline);
}

KvsimSource traffic_timed_source(Arena *arena, const Traffic *traffic)
{
    return pipeline_timed_source(arena, &traffic->pipeline);
}

const TrafficFacts *traffic_facts(const Traffic *traffic)
{
    return &traffic->facts;
}

const Trace *traffic_trace(const Traffic *traffic)
{
    return traffic->origins[0].trace;
}

const cJSON *traffic_workload(const Traffic *traffic)
{
    return traffic->workload;
}

void traffic_describe(Arena *arena, const Traffic *traffic, cJSON *object)
{
    const TrafficFacts *facts = &traffic->facts;
    json_add_string(arena, object, "format", facts->format);
    json_add_string(arena, object, "checksum", checksum_text(arena, facts->checksum));
    json_add_bool(arena, object, "has_identity", facts->has_identity);
    json_add_number(arena, object, "assumed_hit_rate",
                    facts->assumed_hit_rate > 0 ? facts->assumed_hit_rate : NAN);
    if (traffic_trace(traffic) == NULL) {
        return;
    }
    TraceFacts sum = {0};
    for (size_t i = 0; i < traffic->pipeline.origin_count; i++) {
        const TraceFacts *part = trace_facts(traffic->origins[i].trace);
        sum.requests += part->requests;
        sum.failed += part->failed;
        sum.rate_limited += part->rate_limited;
        sum.bad_rows += part->bad_rows;
    }
    json_add_integer(arena, object, "rows", sum.requests);
    json_add_integer(arena, object, "failed", sum.failed);
    json_add_integer(arena, object, "rate_limited", sum.rate_limited);
    json_add_integer(arena, object, "bad_rows", sum.bad_rows);
}
