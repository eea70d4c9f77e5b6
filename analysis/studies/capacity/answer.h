/* One search of the capacity study: one deployment, one policy, one speed of steps. */
#ifndef ANALYSIS_STUDIES_CAPACITY_ANSWER_H
#define ANALYSIS_STUDIES_CAPACITY_ANSWER_H

#include "analysis/common/caveats.h"
#include "analysis/studies/capacity/floor.h"
#include "analysis/studies/capacity/pair_search.h"
#include "analysis/studies/capacity/search.h"
#include "analysis/studies/capacity/windows.h"

/* A replay at one value of the axis. */
typedef struct {
    double value;
    int64_t prefillers; /* 0 unless the fleet is disaggregated */
    double gpus;
    Probe probe;
    WorstWindow worst;
    bool too_short; /* to settle; this and the next are of a replay that was finished */
    Notes caveats;
} Point;

typedef struct {
    Floor floor;                   /* without a result, unless the question asked for it */
    VECTOR(const Point *) points;  /* easiest first, all with the same prefillers */
    const Point *found;            /* NULL if no value meets the SLO */
    const Point *beyond;           /* the next value, which misses; NULL at the end of the range */
    const Point *closest;          /* without an answer, the nearest miss; NULL if none was tried */
    const Point *fewer_prefillers; /* the answer less one prefiller, or NULL */
} Answer;

typedef struct {
    const SearchAxis *axis;
    const Scenario *scenario;
    const Plan *plan; /* of that scenario: the search starts where it stands */
    ArrivalSpan span; /* of the plan's traffic */
    double window_s;  /* on the span's clock */
    bool demands_windows;
    LruCurve reuse; /* of the plan's traffic, if an objective is on the hit rate; otherwise empty */

    const char *policy;
    double step_factor; /* on --step-time-scale */
    SearchEffort effort;
    bool measures_floor;
    const Point *near; /* the answer to a similar question, to start from; may be NULL */
} Question;

/* The whole question under the plan's first policy, with the steps as they are estimated. */
bool question_create(Arena *arena, const SearchAxis *axis, const Scenario *scenario,
                     const Plan *plan, Question *question, KvsimError *error);
/* Whether its replays are long enough to stop those that have failed. */
bool question_is_long(const Question *question);
/* Of the time with traffic, at a point's rate; NaN for a closed loop, or one batch. */
double question_requests_per_s(const Question *question, const Point *point);
/* "the 15.0 min that start 2.50 h into the trace". */
NEVER_NULL const char *question_window_phrase(Arena *arena, const Question *question,
                                              const WorstWindow *window);
/* "4 replicas", "3 prefillers and 5 decoders", "2.5 times the rate". */
NEVER_NULL const char *question_point_phrase(Arena *arena, const Question *question,
                                             const Point *point);

/* Whether it needs less, or carries more. Either may be NULL, for no answer. */
bool point_is_better(const SearchAxis *axis, const Point *point, const Point *other);

/* The --rate-scale, which is 1 where there is none. */
double rate_scale_of(const Scenario *scenario);

bool answer_find(const Task *task, const Question *question, Answer *answer, KvsimError *error);

#endif
