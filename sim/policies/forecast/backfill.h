/* Lets a small request pass a blocked head of the queue, if that will not delay the head: either
 * the next request to end frees enough for both, or the small one will have ended before the head
 * could start. Each head is passed only so many times, so nobody starves. */
#ifndef SIM_POLICIES_FORECAST_BACKFILL_H
#define SIM_POLICIES_FORECAST_BACKFILL_H

#include "sim/policy.h"

typedef struct Backfill Backfill;

extern const KvsimPart common_backfill;

/* A request that may go ahead of `head`, or NULL. */
const KvsimJob *backfill_choose(Backfill *backfill, const KvsimJob *head, const KvsimOffer *offer);

/* The request that was chosen last is starting. */
void backfill_passed(Backfill *backfill);

#endif
