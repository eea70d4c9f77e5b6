/* The ways to spread a model over GPUs that are worth a replay. */
#ifndef ANALYSIS_STUDIES_TUNE_LAYOUTS_H
#define ANALYSIS_STUDIES_TUNE_LAYOUTS_H

#include "analysis/studies/tune/space.h"

typedef struct {
    const char *gpu;
    int tensor, data, pipeline, context;
    bool expert;
} ParallelLayout;

typedef VECTOR(ParallelLayout) ParallelLayouts;

/* Those that the engine would start on that GPU, from the fewest GPUs that hold the model to a few
 * times as many. */
void layouts_add(const Space *space, const char *gpu, ParallelLayouts *layouts);

/* Sets every option of the layout. With a `prefix`, such as "prefill.", the GPU is left alone. */
Alternative layout_alternative(Arena *arena, const ParallelLayout *layout, const char *prefix);
/* A pool that the scenario gives holds for its own layout and number formats alone. */
void layout_drop_measured_pool(const Space *space, const char *prefix, Alternative *alternative);
/* Whether the activations of a larger batch would leave too little memory for that pool. */
bool limit_crowds_measured_pool(const Space *space, const char *name, const char *text);

#endif
