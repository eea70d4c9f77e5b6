/* The capacity study's sentences. Declared in candidate.h. */
#include <ctype.h>
#include <math.h>

#include "analysis/common/caveats.h"
#include "analysis/common/units.h"
#include "analysis/studies/capacity/candidate.h"
#include "sim/base/text.h"

enum {
    MAX_REMEDIES_NAMED = 3
};

typedef struct {
    Text text;
    Arena *arena;
    const Candidate *candidate;
    const Question *question;
    const PolicyAnswers *answers;
    const Answer *answer; /* with the steps as estimated */
} FindingWriter;

static const char *phrase_of(const FindingWriter *writer, const Point *point)
{
    return question_point_phrase(writer->arena, writer->question, point);
}

/* "4 replicas (8 x h200, $28 an hour)". */
static const char *fleet_phrase(const FindingWriter *writer, const Point *point)
{
    Arena *arena = writer->arena;
    const Plan *plan = &writer->candidate->plan;
    const FleetSize size = writer->question->axis->kind == FIND_REPLICAS
                               ? (FleetSize){(int64_t)point->value, point->prefillers}
                               : fleet_size_of(plan);
    const double price = point->probe.cost.per_hour;
    if (plan->hardware.deployment.gpu == NULL && isnan(price)) {
        return fleet_size_phrase(arena, size);
    }
    return text_format(
        arena, "%s (%s%s)", fleet_size_phrase(arena, size), fleet_gpus_phrase(arena, plan, size),
        isnan(price) ? "" : text_format(arena, ", %s an hour", show_money(arena, price)));
}

static void say_blocks(FindingWriter *writer, const Point *found)
{
    const KvsimEngine *engine = &writer->candidate->plan.config.engine;
    text_add(&writer->text, "Give each replica at least %s", phrase_of(writer, found));
    if (engine->block_bytes > 0) {
        text_add(&writer->text, " (%s)",
                 show_bytes(writer->arena, found->value * (double)engine->block_bytes));
    }
    if (writer->candidate->has_own_pool) {
        text_add(&writer->text, ", %s the %s that it has,",
                 found->value > (double)engine->kv_blocks ? "more than" : "of",
                 show_count(writer->arena, (double)engine->kv_blocks));
    }
}

static void say_action(FindingWriter *writer, const Point *found)
{
    Text *text = &writer->text;
    const char *phrase = phrase_of(writer, found);
    const char *fleet = fleet_phrase(writer, found);
    switch (writer->question->axis->kind) {
    case FIND_REPLICAS:
        text_add(text, "Run %s", fleet);
        break;
    case FIND_KV_BLOCKS:
        say_blocks(writer, found);
        break;
    case FIND_RATE_SCALE:
        text_add(text, "Send %s at most %s, or %s requests a second,", fleet, phrase,
                 show_number(writer->arena, question_requests_per_s(writer->question, found)));
        break;
    case FIND_MAX_CONCURRENCY:
        text_add(text, "Set %s on %s", phrase, fleet);
        break;
    case FIND_CLIENTS:
    case FIND_SESSIONS:
        text_add(text, "Serve at most %s at once on %s", phrase, fleet);
        break;
    }
}

static void say_span_of_answers(FindingWriter *writer, double error_percent)
{
    const SearchAxis *axis = writer->question->axis;
    const bool counts_gpus = axis->kind == FIND_REPLICAS && writer->answer->found->prefillers > 0;
    double min = INFINITY;
    double max = 0;
    for (StepSpeed speed = 0; speed < STEP_SPEED_COUNT; speed++) {
        const Point *found = writer->answers->at[speed].found;
        const double value = found == NULL ? NAN : counts_gpus ? found->gpus : found->value;
        min = fmin(min, value);
        max = fmax(max, value);
    }
    if (min == max) {
        text_add(&writer->text,
                 " The answer is the same if step times are off by %.0f%% either way.",
                 error_percent);
    } else {
        text_add(&writer->text,
                 " If step times are off by %.0f%% either way, the answer is %s to %s%s.",
                 error_percent, search_axis_show(writer->arena, axis, min),
                 search_axis_show(writer->arena, axis, max), counts_gpus ? " GPUs" : "");
    }
}

static void say_range(FindingWriter *writer)
{
    const double error_percent = 100 * writer->candidate->plan.hardware.step_error;
    const Point *found = writer->answer->found;
    const Point *faster = writer->answers->at[STEPS_FASTER].found;
    const Answer *slower = &writer->answers->at[STEPS_SLOWER];
    const bool is_unbounded =
        writer->question->axis->more_is_harder && slower->found != NULL && slower->beyond == NULL;
    if (!candidate_has_range(writer->candidate) || is_unbounded) {
        return;
    }
    if (found != NULL && slower->found != NULL) {
        say_span_of_answers(writer, error_percent);
    } else if (found != NULL) {
        text_add(
            &writer->text,
            " If steps are %.0f%% slower, which is their known error, the SLO is out of reach.",
            error_percent);
    } else if (faster != NULL) {
        text_add(&writer->text,
                 " If steps are %.0f%% faster, which is their known error, %s would do.",
                 error_percent, phrase_of(writer, faster));
    }
}

static bool has_advice(const FindingWriter *writer)
{
    return writer->answers == writer->candidate->answers.items;
}

static void say_worst_window(FindingWriter *writer)
{
    Arena *arena = writer->arena;
    const WorstWindow *worst = &writer->answer->found->worst;
    const Remedy *remedy = &writer->candidate->advice.for_peak;
    if (worst->windows_missed == 0) {
        return;
    }
    text_add(&writer->text,
             " The answer holds over the whole trace, but in its worst window, %s, %s.",
             question_window_phrase(arena, writer->question, worst),
             slo_miss_clause(arena, worst->slo, worst->value));
    if (has_advice(writer) && remedy->found != NULL) {
        text_add(&writer->text, " To hold in every window (%s), the answer is %s.",
                 remedy_flags(arena, remedy), phrase_of(writer, remedy->found));
    } else if (has_advice(writer) && remedy->option != NULL) {
        text_add(&writer->text, " No value holds in every window.");
    }
}

static void say_miss(FindingWriter *writer, const Point *point)
{
    if (point != NULL && !probe_meets_slo(&point->probe)) {
        text_add(&writer->text, " With %s, %s.", phrase_of(writer, point),
                 point->probe.verdict.reason);
    }
}

static void say_if_too_short(FindingWriter *writer, const Point *point)
{
    if (point->too_short) {
        text_add(&writer->text, " " TOO_SHORT_SENTENCE);
    }
}

static void say_conversations(FindingWriter *writer, const Point *found)
{
    const KvsimSessionResult *sessions = &found->probe.result->sessions;
    if (traffic_facts(writer->question->plan->traffic)->sessions > 0 && sessions->completed > 0) {
        text_add(&writer->text, " A conversation then takes %s on average, and %s at p95.",
                 show_time(writer->arena, sessions->duration_s.mean),
                 show_time(writer->arena, sessions->duration_s.p95));
    }
}

static void say_found(FindingWriter *writer)
{
    const Answer *answer = writer->answer;
    const SearchAxis *axis = writer->question->axis;
    const char *policy = writer->answers->policy;
    if (answer->beyond == NULL && axis->kind == FIND_MAX_CONCURRENCY) {
        text_add(&writer->text,
                 "No cap is needed under %s: this traffic meets the SLO with all of it let in.",
                 policy);
        return;
    }
    if (answer->beyond == NULL && axis->more_is_harder) {
        text_add(&writer->text,
                 "Cannot tell the limit under %s: the SLO still holds at %s, where the search "
                 "ends, so these requests are too few to load the fleet.",
                 policy, phrase_of(writer, answer->found));
        return;
    }
    say_action(writer, answer->found);
    text_add(&writer->text, " to meet the SLO under %s.", policy);
    say_if_too_short(writer, answer->found);
    say_conversations(writer, answer->found);
    say_miss(writer, answer->beyond);
    say_miss(writer, answer->fewer_prefillers);
    say_worst_window(writer);
}

static void say_remedies(FindingWriter *writer)
{
    const Remedies *advice = &writer->candidate->advice;
    const Point *found = writer->answer->found;
    size_t named = 0;
    for (; named < MIN(advice->remedies.count, MAX_REMEDIES_NAMED); named++) {
        const Remedy *remedy = &advice->remedies.items[named];
        if (remedy->found == NULL) {
            break;
        }
        if (named == 0 && found != NULL) {
            text_add(&writer->text,
                     " Much of the prefill is for prompts that were computed before.");
        }
        text_add(&writer->text, " %s%c%s (%s): then the answer is %s.", named > 0 ? "Or " : "",
                 named > 0 ? remedy->description[0] : toupper(remedy->description[0]),
                 remedy->description + 1, remedy_flags(writer->arena, remedy),
                 phrase_of(writer, remedy->found));
    }
    if (named == 0 && found == NULL && advice->remedies.count > 0) {
        text_add(&writer->text, " None of these helps on its own:");
        for (size_t i = 0; i < advice->remedies.count; i++) {
            text_add(&writer->text, " %s%s", advice->remedies.items[i].description,
                     i + 1 < advice->remedies.count ? ";" : ".");
        }
    }
}

static void say_not_found(FindingWriter *writer)
{
    Arena *arena = writer->arena;
    const Answer *answer = writer->answer;
    const Question *question = writer->question;
    text_add(&writer->text, "No value of --%s meets the SLO under %s. ", question->axis->option,
             writer->answers->policy);
    if (answer->closest == NULL) {
        text_add(&writer->text, "%s",
                 floor_explain(arena, question->plan, &question->span, &answer->floor));
    } else {
        const double first = answer->points.items[0]->value;
        const double last = answer->points.items[answer->points.count - 1]->value;
        text_add(&writer->text, "Of %s from %s to %s, the nearest is %s, but there %s.",
                 show_counted(arena, (double)answer->points.count, "value"),
                 search_axis_show(arena, question->axis, MIN(first, last)),
                 search_axis_show(arena, question->axis, MAX(first, last)),
                 phrase_of(writer, answer->closest), answer->closest->probe.verdict.reason);
        say_if_too_short(writer, answer->closest);
    }
}

const char *answers_finding(Arena *arena, const Candidate *candidate, const PolicyAnswers *answers)
{
    FindingWriter writer = {{.arena = arena},     arena,   candidate,
                            &candidate->question, answers, &answers->at[STEPS_AS_ESTIMATED]};
    if (writer.answer->found != NULL) {
        say_found(&writer);
    } else {
        say_not_found(&writer);
    }
    say_range(&writer);
    if (has_advice(&writer)) {
        say_remedies(&writer);
    }
    return text_string(&writer.text);
}

const char *candidate_finding(Arena *arena, const Candidate *candidate)
{
    const Question *question = &candidate->question;
    const TrafficFacts *traffic = traffic_facts(candidate->plan.traffic);
    Text text = {.arena = arena};
    text_add(&text, "%s", answers_finding(arena, candidate, candidate->answers.items));
    for (size_t i = 1; i < candidate->answers.count; i++) {
        const PolicyAnswers *answers = &candidate->answers.items[i];
        const Point *found = answers->at[STEPS_AS_ESTIMATED].found;
        if (point_is_better(question->axis, found, candidate_found(candidate))) {
            text_add(&text, " Under %s, %s would do.", answers->policy,
                     question_point_phrase(arena, question, found));
        }
    }
    if (!traffic->has_identity) {
        text_add(&text, " The requests have no prefix identity, so no reuse was assumed.");
    } else if (traffic->assumed_hit_rate > 0) {
        text_add(&text, " This rests on an assumed hit rate of %s.",
                 show_share(arena, traffic->assumed_hit_rate));
    }
    return text_string(&text);
}
