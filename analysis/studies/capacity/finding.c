/* The capacity study's sentences. Declared in candidate.h. */
#include <math.h>
#include <string.h>

#include "analysis/common/caveats.h"
#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
#include "analysis/studies/capacity/candidate.h"
#include "sim/base/text.h"

static const char *fleet_phrase(Arena *arena, const Candidate *candidate, const Probe *probe)
{
    const Gpu *gpu = candidate->plan.hardware.deployment.gpu;
    const double price = json_number_at(probe->run, "cost.per_hour", NAN);
    if (gpu == NULL) {
        return "";
    }
    return text_format(
        arena, " (%s x %s%s)", show_count(arena, candidate_gpus(candidate, probe)), gpu->name,
        isnan(price) ? "" : text_format(arena, ", costing %s an hour", show_number(arena, price)));
}

static void say_blocks(Text *text, const Candidate *candidate, const Probe *probe)
{
    Arena *arena = text->arena;
    const KvsimEngine *engine = &candidate->plan.config.engine;
    text_add(text, "Give each replica at least %s",
             search_axis_phrase(arena, candidate->axis, probe->value));
    if (engine->block_bytes > 0) {
        text_add(text, " (%s)", show_bytes(arena, probe->value * (double)engine->block_bytes));
    }
    if (candidate->has_own_pool) {
        text_add(text, ", %s the %s that it has,",
                 probe->value > (double)engine->kv_blocks ? "more than" : "of",
                 show_count(arena, (double)engine->kv_blocks));
    }
}

static void say_action(Text *text, const Candidate *candidate, const Answer *answer)
{
    Arena *arena = text->arena;
    const Probe *probe = answer->edge;
    const char *phrase = search_axis_phrase(arena, candidate->axis, probe->value);
    const char *fleet = text_format(
        arena, "%s%s", show_counted(arena, candidate->plan.config.fleet.replicas, "replica"),
        fleet_phrase(arena, candidate, probe));
    switch (candidate->axis->kind) {
    case FIND_REPLICAS:
        text_add(text, "Run %s%s", phrase, fleet_phrase(arena, candidate, probe));
        break;
    case FIND_KV_BLOCKS:
        say_blocks(text, candidate, probe);
        break;
    case FIND_RATE_SCALE:
        text_add(text, "Send %s at most %s, or %s requests a second,", fleet, phrase,
                 show_number(arena, answer->requests_per_s * probe->value));
        break;
    case FIND_MAX_CONCURRENCY:
        text_add(text, "Set %s on %s", phrase, fleet);
        break;
    case FIND_CLIENTS:
        text_add(text, "Let at most %s at once use %s", phrase, fleet);
        break;
    }
}

static void say_range(Text *text, const Candidate *candidate, const PolicyAnswers *answers)
{
    Arena *arena = text->arena;
    const double error = 100 * candidate->plan.hardware.step_error;
    const double value = answers_value(answers, STEPS_AS_ESTIMATED);
    const double faster = answers_value(answers, STEPS_FASTER);
    const double slower = answers_value(answers, STEPS_SLOWER);
    const SearchAxis *axis = candidate->axis;
    const bool is_unbounded = axis->more_is_harder && !isnan(value) &&
                              answers->at[STEPS_SLOWER].edge != NULL &&
                              answers->at[STEPS_SLOWER].beyond == NULL;
    if (!candidate_has_range(candidate) || is_unbounded || (isnan(value) && isnan(faster))) {
        return;
    }
    if (isnan(value)) {
        text_add(text, " If steps are %.0f%% faster, which is their known error, %s would do.",
                 error, search_axis_phrase(arena, axis, faster));
    } else if (isnan(slower)) {
        text_add(text,
                 " If steps are %.0f%% slower, which is their known error, the SLO is out "
                 "of reach.",
                 error);
    } else if (faster == value && slower == value) {
        text_add(text, " The answer is the same if step times are off by %.0f%% either way.",
                 error);
    } else {
        text_add(text, " If step times are off by %.0f%% either way, the answer is %s to %s.",
                 error, search_axis_show(arena, axis, fmin(value, fmin(faster, slower))),
                 search_axis_show(arena, axis, fmax(value, fmax(faster, slower))));
    }
}

static void say_worst_window(Text *text, const Answer *answer)
{
    Arena *arena = text->arena;
    const WorstWindow *worst = &answer->edge->worst;
    if (worst->windows_missed > 0) {
        text_add(text,
                 " The answer holds over the whole trace, but in its worst window, %s, %s. Add "
                 "--slo-window %gs to size for the peak.",
                 answer_window_phrase(arena, answer, worst),
                 slo_miss_clause(arena, worst->slo, worst->value), answer->window_s);
    }
}

static void say_found(Text *text, const Candidate *candidate, const PolicyAnswers *answers)
{
    Arena *arena = text->arena;
    const Answer *answer = &answers->at[STEPS_AS_ESTIMATED];
    const SearchAxis *axis = candidate->axis;
    if (answer->beyond == NULL && axis->kind == FIND_MAX_CONCURRENCY) {
        text_add(text,
                 "No cap is needed under %s: this traffic meets the SLO with all of it let in.",
                 answers->policy);
        return;
    }
    if (answer->beyond == NULL && axis->more_is_harder) {
        text_add(text,
                 "Under %s the SLO still holds at %s, where the search ends: these requests are "
                 "too few to load the fleet, so add some with --loop or --count.",
                 answers->policy, search_axis_phrase(arena, axis, answer->edge->value));
        return;
    }
    say_action(text, candidate, answer);
    text_add(text, " to meet the SLO under %s.", answers->policy);
    if (answer->beyond != NULL) {
        text_add(text, " With %s, %s.", search_axis_phrase(arena, axis, answer->beyond->value),
                 answer->beyond->verdict.reason);
    }
    say_worst_window(text, answer);
}

/* What the search steers by is met, but not what a harder value would have to mend. */
static void say_conflict(Text *text, const Candidate *candidate, const Answer *answer)
{
    Arena *arena = text->arena;
    const Probe *edge = answer->edge;
    text_add(text, "The rest of it holds as far as %s, but there %s.",
             search_axis_phrase(arena, candidate->axis, edge->value), edge->verdict.reason);
    if ((edge->verdict.misses & MISSED_BY_REJECTING) != 0) {
        text_add(text, " Add replicas, or accept that with --max-rejected %g%%.",
                 ceil(run_rejected_share(edge->run) * 1e3) / 10);
    } else if ((edge->verdict.misses & MISSED_HIT_RATE) != 0) {
        text_add(text, " Try --router prefix-aware, or see `kvsim tiers`.");
    } else {
        text_add(text, " Add replicas, or loosen the SLO.");
    }
}

static void say_not_found(Text *text, const Candidate *candidate, const PolicyAnswers *answers)
{
    Arena *arena = text->arena;
    const Answer *answer = &answers->at[STEPS_AS_ESTIMATED];
    text_add(text, "No value of --%s meets the SLO under %s. ", candidate->axis->option,
             answers->policy);
    if (answer->edge != NULL) {
        say_conflict(text, candidate, answer);
    } else if (answer->floor.verdict.misses != 0) {
        text_add(text, "%s", floor_explain(arena, &candidate->plan, &answer->floor));
    } else {
        text_add(text, "Even with %s, %s. %s",
                 search_axis_phrase(arena, candidate->axis, answer->beyond->value),
                 answer->beyond->verdict.reason,
                 candidate->axis->kind == FIND_KV_BLOCKS
                     ? "Memory is not what is short: try --find replicas."
                     : "Loosen the SLO, or take a faster deployment.");
    }
}

const char *answers_finding(Arena *arena, const Candidate *candidate, const PolicyAnswers *answers)
{
    Text text = {.arena = arena};
    if (answer_probe(&answers->at[STEPS_AS_ESTIMATED]) != NULL) {
        say_found(&text, candidate, answers);
    } else {
        say_not_found(&text, candidate, answers);
    }
    say_range(&text, candidate, answers);
    return text_string(&text);
}

const char *candidate_finding(Arena *arena, const Candidate *candidate)
{
    const PolicyAnswers *lead = candidate->answers.items;
    const TrafficFacts *traffic = traffic_facts(candidate->plan.traffic);
    const double lead_value = answers_value(lead, STEPS_AS_ESTIMATED);
    Text text = {.arena = arena};
    text_add(&text, "%s", answers_finding(arena, candidate, lead));
    for (size_t i = 1; i < candidate->answers.count; i++) {
        const double value = answers_value(&lead[i], STEPS_AS_ESTIMATED);
        const bool is_better =
            candidate->axis->more_is_harder ? value > lead_value : value < lead_value;
        if (is_better || (isnan(lead_value) && !isnan(value))) {
            text_add(&text, " Under %s, %s would do.", lead[i].policy,
                     search_axis_phrase(arena, candidate->axis, value));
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

static void note_islands(Arena *arena, const SearchAxis *axis, const Answer *answer, Notes *notes)
{
    const Probe *island = NULL;
    bool past_the_miss = false;
    for (size_t i = 0; i < answer->probes.count; i++) {
        const Probe *probe = answer->probes.items[i];
        island = past_the_miss && probe->verdict.misses == 0 ? probe : island;
        past_the_miss |= probe == answer->beyond;
    }
    if (island != NULL) {
        notes_add(notes,
                  "Latency is not monotonic here: %s meets the SLO too, though %s does not. The "
                  "answer is on the safe side of that miss.",
                  search_axis_phrase(arena, axis, island->value),
                  search_axis_phrase(arena, axis, answer->beyond->value));
    }
}

static void note_own_refusals(const Candidate *candidate, const PolicyAnswers *answers,
                              Notes *notes)
{
    const Answer *answer = &answers->at[STEPS_AS_ESTIMATED];
    const Probe *beyond = answer->beyond;
    if (beyond != NULL && json_number_at(beyond->run, "statuses.refused", 0) > 0 &&
        beyond->verdict.misses == MISSED_BY_REJECTING) {
        notes_add(notes,
                  "With %s, %s misses only because it refuses requests to protect the SLO. "
                  "%s:admission=off lets them wait.",
                  search_axis_phrase(notes->arena, candidate->axis, beyond->value), answers->policy,
                  answers->policy);
    }
}

static void note_next_steps(const Candidate *candidate, const Answer *answer, Notes *notes)
{
    const KvsimConfig *config = &candidate->plan.config;
    if (config->fleet.event_count == 0) {
        notes_add(notes, "The answer has no spare for a failed replica, or for growth past this "
                         "load: --replica-event and --rate-scale size for those.");
    }
    if (config->tier_count == 0) {
        notes_add(notes, "`kvsim tiers` with --replicas %.0f tells whether offload would help.",
                  answer->edge->value);
    }
}

void candidate_add_notes(Arena *arena, const Candidate *candidate, Notes *notes)
{
    const Answer *answer = &candidate->answers.items->at[STEPS_AS_ESTIMATED];
    const Probe *beyond = answer->beyond;
    note_islands(arena, candidate->axis, answer, notes);
    if (answer_probe(answer) != NULL) {
        caveats_of_losses(notes, candidate->answers.items->policy, answer->edge->result);
        caveats_of_fleet(notes, candidate->answers.items->policy, answer->edge->result);
    }
    if (answer->edge != NULL && beyond != NULL && beyond->run != NULL &&
        beyond->bottleneck.limit != LIMIT_NOTHING) {
        notes_add(notes, "With %s, the fleet is limited by %s.",
                  search_axis_phrase(arena, candidate->axis, beyond->value),
                  bottleneck_sentence(arena, &beyond->bottleneck));
    }
    if (candidate->axis->kind == FIND_REPLICAS && answer_probe(answer) != NULL) {
        note_next_steps(candidate, answer, notes);
    }
    if (extent_is_one_batch(&answer->floor.extent) &&
        traffic_facts(candidate->plan.traffic)->clients == 0) {
        notes_add(notes, "The requests all arrive at once, so the answer is for this one batch, "
                         "and not for a steady load.");
    }
    for (size_t i = 0; i < candidate->answers.count; i++) {
        const PolicyAnswers *answers = &candidate->answers.items[i];
        note_own_refusals(candidate, answers, notes);
        if (cJSON_IsTrue(json_at(answers->at[STEPS_AS_ESTIMATED].floor.run, "sees_future"))) {
            policy_note_sees_future(notes, answers->policy);
        }
    }
}
