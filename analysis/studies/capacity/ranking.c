/* Deployments in order of what the lead policy's answer costs. Declared in candidate.h. */
#include <math.h>
#include <stdlib.h>

#include "analysis/studies/capacity/candidate.h"
#include "scenarios/parse/words.h"

typedef struct {
    const Candidate *candidate;
    const Probe *probe; /* NULL if it has no answer */
    double cost;
} Ranked;

static const Probe *lead_probe(const Candidate *candidate)
{
    return candidate->failure == NULL
               ? answer_probe(&candidate->answers.items->at[STEPS_AS_ESTIMATED])
               : NULL;
}

/* For a given load, what the fleet costs; for a given fleet, what the work costs. */
static const char *measure_for(const Candidates *candidates)
{
    bool is_priced = true;
    bool load_varies = false;
    for (size_t i = 0; i < candidates->count; i++) {
        const Candidate *candidate = &candidates->items[i];
        if (candidate->failure == NULL) {
            is_priced &= scenario_has(candidate->scenario, "gpu-price");
            load_varies |= candidate->axis->more_is_harder;
        }
    }
    if (load_varies) {
        return is_priced ? "cost_per_million_tokens" : "gpu_hours";
    }
    return is_priced ? "cost_per_hour" : "gpus";
}

static void add_measures(Arena *arena, const Ranked *place, cJSON *entry)
{
    const cJSON *run = place->probe != NULL ? place->probe->run : NULL;
    json_add_number(arena, entry, "value", run != NULL ? place->probe->value : NAN);
    json_add_number(arena, entry, "gpus",
                    run != NULL ? candidate_gpus(place->candidate, place->probe) : NAN);
    json_add_number(arena, entry, "gpu_hours", json_number_at(run, "gpu_hours", NAN));
    json_add_number(arena, entry, "cost_per_hour", json_number_at(run, "cost.per_hour", NAN));
    json_add_number(arena, entry, "cost_per_million_tokens",
                    json_number_at(run, "cost.per_million_tokens", NAN));
}

/* Those with an answer, then those with none, then those that cannot run. */
static int group_of(const Ranked *place)
{
    return (place->probe == NULL) + (place->candidate->failure != NULL);
}

static int cheapest_first(const void *left, const void *right)
{
    const Ranked *a = left;
    const Ranked *b = right;
    if (group_of(a) != group_of(b)) {
        return group_of(a) - group_of(b);
    }
    /* Equal prices may differ in their last bits, by way of the runs' lengths. */
    if ((float)a->cost != (float)b->cost) {
        return a->cost < b->cost ? -1 : 1;
    }
    return (a->candidate > b->candidate) - (a->candidate < b->candidate);
}

static void add_place(Arena *arena, const Ranked *place, cJSON *ranking)
{
    const Candidate *candidate = place->candidate;
    cJSON *entry = json_add_object(arena, ranking, NULL);
    json_add_copy(arena, entry, "values", candidate->values);
    add_measures(arena, place, entry);
    json_add_string(arena, entry, "error", candidate->failure);
    if (candidate->failure == NULL) {
        json_add_string(arena, entry, "policy", candidate->answers.items->policy);
        json_add_string(arena, entry, "finding",
                        answers_finding(arena, candidate, candidate->answers.items));
    }
}

const Candidate *ranking_to_json(Arena *arena, const Candidates *candidates, cJSON *result,
                                 Notes *notes)
{
    const char *measure = measure_for(candidates);
    Ranked *places = ARENA_ARRAY(arena, Ranked, candidates->count);
    for (size_t i = 0; i < candidates->count; i++) {
        places[i] = (Ranked){&candidates->items[i], lead_probe(&candidates->items[i]), 0};
        cJSON *measures = json_object(arena);
        add_measures(arena, &places[i], measures);
        places[i].cost = json_number_at(measures, measure, 0);
    }
    qsort(places, candidates->count, sizeof *places, cheapest_first);
    json_add_string(arena, result, "ranked_by", measure);
    cJSON *ranking = json_add_array(arena, result, "ranking");
    for (size_t i = 0; i < candidates->count; i++) {
        add_place(arena, &places[i], ranking);
    }
    if (words_include("gpus gpu_hours", ' ', measure)) {
        notes_add(notes, "Without a price for every GPU, deployments are ranked by the GPUs that "
                         "they use; --gpu-prices h100-sxm=2.5,h200=3.5 ranks them by cost.");
    }
    return places->candidate;
}
