/* Changes that might make the reserve fit or shrink it. Each is measured as the deployment was. */
#ifndef ANALYSIS_STUDIES_HEADROOM_REMEDIES_H
#define ANALYSIS_STUDIES_HEADROOM_REMEDIES_H

#include "analysis/studies/headroom/verdict.h"

typedef enum {
    REMEDY_ROUTER,
    REMEDY_POLICY,
    REMEDY_MAX_NUM_SEQS,
    REMEDY_REPLICAS,
    REMEDY_POOL
} HeadroomRemedyKind;

typedef struct {
    HeadroomRemedyKind kind;
    const char *value;
    const char *flags; /* "--replicas 4" */
    bool can_run, fits, helps;
    bool keeps_up;       /* and loses no more requests than the deployment as it is */
    int64_t need_blocks; /* of the group that was tightest: its active blocks and reserve */
    double ttft_p95_s, prefix_hit_rate, cost_per_month;
} HeadroomRemedy;

typedef VECTOR(HeadroomRemedy) HeadroomRemedies;

/* The deployment as it is, in the same terms. */
HeadroomRemedy remedy_of_no_change(const Headroom *headroom);
/* Lists those that suit the verdict, and tries them. */
bool headroom_remedies_try(Arena *arena, const Headroom *headroom, Progress progress,
                           HeadroomRemedies *remedies, KvsimError *error);
void headroom_remedies_to_json(Arena *arena, const HeadroomRemedies *remedies, cJSON *list);

#endif
