/* What the parts of the capacity study share: each deployment that --vary names, with its answers.
 */
#ifndef ANALYSIS_STUDIES_CAPACITY_CANDIDATE_H
#define ANALYSIS_STUDIES_CAPACITY_CANDIDATE_H

#include "analysis/studies/capacity/remedies.h"

typedef struct {
    const char *policy;
    Answer at[STEP_SPEED_COUNT]; /* the first alone, if the step times have no known error */
} PolicyAnswers;

typedef struct {
    cJSON *values;       /* of the options that are varied */
    const char *failure; /* why it cannot run at all; if so, nothing below is set */
    Plan plan;
    Question question; /* under its first policy */
    bool has_own_pool; /* the plan's pool is the deployment's, and not a stand-in for the search */
    VECTOR(PolicyAnswers) answers; /* "lru" first, if it is among them */
    Remedies advice;               /* for the first of those, of the deployment that leads */
} Candidate;

typedef VECTOR(Candidate *) Candidates;

static inline bool candidate_has_range(const Candidate *candidate)
{
    return candidate->plan.hardware.step_error > 0;
}

/* Under the lead policy; NULL if there is none. */
static inline const Point *candidate_found(const Candidate *candidate)
{
    return candidate->failure == NULL ? candidate->answers.items->at[STEPS_AS_ESTIMATED].found
                                      : NULL;
}

/* ---- ranking.c ---- */

typedef enum {
    BY_GPUS,
    BY_COST_PER_HOUR,
    BY_GPU_HOURS,
    BY_COST_PER_TOKEN,
    BY_GPUS_PER_SESSION,
    BY_COST_PER_SESSION
} RankedBy;

/* Cheapest first. Of those that cost the same, the one with the most margin comes first. */
typedef struct {
    Candidates order;
    RankedBy measure;
    size_t ties; /* after the first, those that cost what it does */
} Ranking;

Ranking ranking_of(Arena *arena, const Candidates *candidates);
/* Adds "ranked_by" and "ranking". */
void ranking_to_json(Arena *arena, const Ranking *ranking, cJSON *result, Notes *notes);
/* Which deployment leads, and which tie with it. */
NEVER_NULL const char *ranking_finding(Arena *arena, const Ranking *ranking);

/* ---- answer_json.c ---- */

/* Adds one entry to a result's "answers". */
void answers_to_json(Arena *arena, const Candidate *candidate, const PolicyAnswers *answers,
                     cJSON *array);
/* Adds "settled": the scenario keys that the lead policy's answer fixes, for other commands. */
void candidate_settled_to_json(Arena *arena, const Candidate *candidate, cJSON *result);

/* ---- finding.c and notes.c ---- */

/* What the search came to, as whole sentences that a person can act on. */
NEVER_NULL const char *answers_finding(Arena *arena, const Candidate *candidate,
                                       const PolicyAnswers *answers);
/* The lead policy's finding, and where the other policies differ from it. */
NEVER_NULL const char *candidate_finding(Arena *arena, const Candidate *candidate);
/* What else the lead policy's answer rests on. */
void candidate_add_notes(const Candidate *candidate, Notes *notes);

#endif
