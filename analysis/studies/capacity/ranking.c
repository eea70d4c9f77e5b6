/* Deployments in order of what the lead policy's answer costs. Declared in candidate.h. */
#include <math.h>
#include <stdlib.h>

#include "analysis/common/units.h"
#include "analysis/render/values.h"
#include "analysis/studies/capacity/candidate.h"
#include "sim/base/text.h"

enum {
    MAX_TIES_NAMED = 3
};

typedef struct {
    Candidate *candidate;
    int group;  /* those with an answer, then those with none, then those that cannot run */
    float cost; /* equal prices may differ in a double's last bits, by way of the runs' lengths */
    double blocks, excess;
    size_t index;
} Ranked;

/* For a given load, what the fleet costs; for a given fleet, what the work costs. */
static RankedBy measure_for(const Candidates *candidates)
{
    bool is_priced = true;
    bool load_varies = false;
    bool finds_sessions = false;
    for (size_t i = 0; i < candidates->count; i++) {
        const Candidate *candidate = candidates->items[i];
        if (candidate->failure == NULL) {
            is_priced &= scenario_has(candidate->question.scenario, "gpu-price");
            load_varies |= candidate->question.axis->more_is_harder;
            finds_sessions |= candidate->question.axis->kind == FIND_SESSIONS;
        }
    }
    /* Each number of sessions draws other requests, so there the work is that of one session. */
    if (finds_sessions) {
        return is_priced ? BY_COST_PER_SESSION : BY_GPUS_PER_SESSION;
    }
    if (load_varies) {
        return is_priced ? BY_COST_PER_TOKEN : BY_GPU_HOURS;
    }
    return is_priced ? BY_COST_PER_HOUR : BY_GPUS;
}

static double cost_by(RankedBy measure, const Point *point)
{
    if (point == NULL) {
        return NAN;
    }
    const Cost *cost = &point->probe.cost;
    const double costs[] = {[BY_GPUS] = point->gpus,
                            [BY_COST_PER_HOUR] = cost->per_hour,
                            [BY_GPU_HOURS] = cost->gpu_hours * cost->active_share,
                            [BY_COST_PER_TOKEN] = cost->per_million_tokens * cost->active_share,
                            [BY_GPUS_PER_SESSION] = point->gpus / point->value,
                            [BY_COST_PER_SESSION] = cost->per_hour / point->value};
    return costs[measure];
}

static Ranked ranked_of(Candidate *candidate, RankedBy measure, size_t index)
{
    const Point *found = candidate_found(candidate);
    Ranked ranked = {candidate, (found == NULL) + (candidate->failure != NULL), .index = index};
    if (found != NULL) {
        const SearchAxisKind kind = candidate->question.axis->kind;
        ranked.cost = (float)cost_by(measure, found);
        ranked.blocks = kind == FIND_KV_BLOCKS ? found->value : 0;
        ranked.excess = found->probe.verdict.excess;
    } else if (candidate->failure == NULL) {
        const Answer *answer = &candidate->answers.items->at[STEPS_AS_ESTIMATED];
        ranked.excess = answer->closest != NULL ? answer->closest->probe.verdict.excess
                                                : answer->floor.probe.verdict.excess;
    }
    return ranked;
}

static int cheapest_first(const void *left, const void *right)
{
    const Ranked *a = left;
    const Ranked *b = right;
    const double keys[][2] = {{a->group, b->group},
                              {a->cost, b->cost},
                              {a->blocks, b->blocks},
                              {a->excess, b->excess},
                              {(double)a->index, (double)b->index}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i][0] < keys[i][1] || keys[i][0] > keys[i][1]) {
            return keys[i][0] < keys[i][1] ? -1 : 1;
        }
    }
    return 0;
}

Ranking ranking_of(Arena *arena, const Candidates *candidates)
{
    Ranking ranking = {.measure = measure_for(candidates)};
    Ranked *ranked = ARENA_ARRAY(arena, Ranked, candidates->count);
    for (size_t i = 0; i < candidates->count; i++) {
        ranked[i] = ranked_of(candidates->items[i], ranking.measure, i);
    }
    qsort(ranked, candidates->count, sizeof *ranked, cheapest_first);
    for (size_t i = 0; i < candidates->count; i++) {
        VECTOR_PUSH(arena, &ranking.order, ranked[i].candidate);
        ranking.ties += i > 0 && ranked[i].group == 0 && ranked[i].cost == ranked->cost &&
                        ranked[i].blocks == ranked->blocks;
    }
    return ranking;
}

static void add_place(Arena *arena, const Ranking *ranking, size_t place, cJSON *array)
{
    const Candidate *candidate = ranking->order.items[place];
    const Point *found = candidate_found(candidate);
    cJSON *entry = json_add_object(arena, array, NULL);
    json_add_copy(arena, entry, "values", candidate->values);
    json_add_number(arena, entry, "value", found != NULL ? found->value : NAN);
    if (found != NULL && found->prefillers > 0) {
        json_add_integer(arena, entry, "prefill_replicas", found->prefillers);
    }
    json_add_number(arena, entry, "gpus", cost_by(BY_GPUS, found));
    json_add_number(arena, entry, "gpu_hours", cost_by(BY_GPU_HOURS, found));
    json_add_number(arena, entry, "cost_per_hour", cost_by(BY_COST_PER_HOUR, found));
    json_add_number(arena, entry, "cost_per_million_tokens", cost_by(BY_COST_PER_TOKEN, found));
    if (ranking->measure == BY_GPUS_PER_SESSION || ranking->measure == BY_COST_PER_SESSION) {
        json_add_number(arena, entry, "gpus_per_session", cost_by(BY_GPUS_PER_SESSION, found));
        json_add_number(arena, entry, "cost_per_session_hour", cost_by(BY_COST_PER_SESSION, found));
    }
    json_add_number(arena, entry, "margin", found != NULL ? 1 - found->probe.verdict.excess : NAN);
    json_add_bool(arena, entry, "tied", ranking->ties > 0 && place <= ranking->ties);
    json_add_string(arena, entry, "error", candidate->failure);
    if (candidate->failure == NULL) {
        json_add_string(arena, entry, "policy", candidate->answers.items->policy);
        json_add_string(arena, entry, "finding",
                        answers_finding(arena, candidate, candidate->answers.items));
    }
}

void ranking_to_json(Arena *arena, const Ranking *ranking, cJSON *result, Notes *notes)
{
    static const char *const keys[] = {[BY_GPUS] = "gpus",
                                       [BY_COST_PER_HOUR] = "cost_per_hour",
                                       [BY_GPU_HOURS] = "gpu_hours",
                                       [BY_COST_PER_TOKEN] = "cost_per_million_tokens",
                                       [BY_GPUS_PER_SESSION] = "gpus_per_session",
                                       [BY_COST_PER_SESSION] = "cost_per_session_hour"};
    json_add_string(arena, result, "ranked_by", keys[ranking->measure]);
    cJSON *array = json_add_array(arena, result, "ranking");
    for (size_t place = 0; place < ranking->order.count; place++) {
        add_place(arena, ranking, place, array);
    }
    if (ranking->measure == BY_GPUS || ranking->measure == BY_GPU_HOURS ||
        ranking->measure == BY_GPUS_PER_SESSION) {
        notes_add(notes, "Without a price for every GPU, deployments are ranked by the GPUs that "
                         "they use; --gpu-prices h100-sxm=2.5,h200=3.5 ranks them by cost.");
    }
}

/* The values in which a deployment differs from the one that leads. */
static const char *differences(Arena *arena, const Candidate *candidate, const Candidate *lead)
{
    cJSON *own = json_object(arena);
    const cJSON *other = lead->values->child;
    for (const cJSON *value = candidate->values->child; value != NULL && other != NULL;
         value = value->next, other = other->next) {
        if (!cJSON_Compare(value, other, true)) {
            json_add_copy(arena, own, value->string, value);
        }
    }
    return show_values(arena, own);
}

const char *ranking_finding(Arena *arena, const Ranking *ranking)
{
    const Candidate *lead = ranking->order.items[0];
    const Point *found = candidate_found(lead);
    Text text = {.arena = arena};
    text_add(&text, "%s %s.",
             found != NULL ? "The cheapest deployment is" : "No deployment will do. The nearest is",
             show_values(arena, lead->values));
    if (found == NULL || ranking->ties == 0) {
        return text_string(&text);
    }
    text_add(&text, " It ties on cost with %s (",
             show_counted(arena, (double)ranking->ties, "other"));
    for (size_t i = 1; i <= MIN(ranking->ties, MAX_TIES_NAMED); i++) {
        text_add(&text, "%s%s", i > 1 ? "; " : "",
                 differences(arena, ranking->order.items[i], lead));
    }
    text_add(&text, "%s), and none has more than its %s margin to the SLO.",
             ranking->ties > MAX_TIES_NAMED ? "; ..." : "",
             show_share(arena, 1 - found->probe.verdict.excess));
    return text_string(&text);
}
