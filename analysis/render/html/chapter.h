/* One result on a page, and what its study tells the page about it. */
#ifndef ANALYSIS_RENDER_HTML_CHAPTER_H
#define ANALYSIS_RENDER_HTML_CHAPTER_H

#include "analysis/render/html/markup.h"

/* What a result means for the order and the bill. A figure that it does not give is NaN. */
typedef struct {
    bool chooses_fleet;         /* it searched for the fleet; other results take one as given */
    double gpus, cost_per_hour; /* of the fleet that it stands for */
    double current_gpus, current_cost_per_hour; /* of the deployment that this would replace */
    double offload_per_month;                   /* that it advises adding to that fleet */
    const cJSON *run;  /* of that fleet, if it meets the result's "objectives"; may be NULL */
    const char *doubt; /* what could move this answer, in whole sentences; may be NULL */
} Stakes;

/* Each function reads a result as stored, so any key may be missing or of any type. */
typedef struct {
    const char *question; /* that the study answers, in plain words */
    void (*charts)(Html *html, const cJSON *result);
    TableCell (*lead)(Arena *arena, const cJSON *result); /* NULL where the text opens with it */
    /* Changes what the page takes from the result's "setup" and its price; may be NULL. */
    void (*stakes)(Arena *arena, const cJSON *result, Stakes *stakes);
} StudyPage;

typedef struct {
    const char *name; /* of its file; may be empty */
    const cJSON *result;
    const char *options; /* that its command takes */
    void (*render)(Page *page, const cJSON *result);
    const StudyPage *page;
} Chapter;

#endif
