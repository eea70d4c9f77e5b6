/* What the parts of the capacity study share: each deployment that --vary names, with its answers.
 */
#ifndef ANALYSIS_STUDIES_CAPACITY_CANDIDATE_H
#define ANALYSIS_STUDIES_CAPACITY_CANDIDATE_H

#include "analysis/studies/capacity/answer.h"

typedef enum {
    STEPS_AS_ESTIMATED,
    STEPS_FASTER, /* by their known error */
    STEPS_SLOWER,
    STEP_SPEED_COUNT
} StepSpeed;

typedef struct {
    const char *policy;
    Answer at[STEP_SPEED_COUNT]; /* the first alone, if the step times have no known error */
} PolicyAnswers;

typedef struct {
    cJSON *values;       /* of the options that are varied */
    const char *failure; /* why it cannot run at all; if so, nothing below is set */
    const SearchAxis *axis;
    Scenario *scenario;
    Plan plan;
    bool has_own_pool; /* the plan's pool is the deployment's, and not a stand-in for the search */
    VECTOR(PolicyAnswers) answers; /* "lru" first, if it is among them */
} Candidate;

typedef VECTOR(Candidate) Candidates;

static inline bool candidate_has_range(const Candidate *candidate)
{
    return candidate->plan.hardware.step_error > 0;
}

/* The answer at one speed of steps, or NaN. */
double answers_value(const PolicyAnswers *answers, StepSpeed speed);
/* The GPUs that a probe's fleet has. */
double candidate_gpus(const Candidate *candidate, const Probe *probe);

/* Adds one entry to a result's "answers". */
void answers_to_json(Arena *arena, const Candidate *candidate, const PolicyAnswers *answers,
                     cJSON *array);

/* What the search came to, as whole sentences that a person can act on. */
NEVER_NULL const char *answers_finding(Arena *arena, const Candidate *candidate,
                                       const PolicyAnswers *answers);
/* The lead policy's finding, and where the other policies differ from it. */
NEVER_NULL const char *candidate_finding(Arena *arena, const Candidate *candidate);
/* What else the lead policy's answer rests on. */
void candidate_add_notes(Arena *arena, const Candidate *candidate, Notes *notes);

/* Adds "ranked_by" and "ranking", cheapest first. Returns the candidate at its head. */
NEVER_NULL const Candidate *ranking_to_json(Arena *arena, const Candidates *candidates,
                                            cJSON *result, Notes *notes);

#endif
