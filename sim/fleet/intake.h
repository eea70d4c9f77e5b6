/* From the source's stream to arrival events. Only requests in flight, their followers and the next
 * arrival are in memory. It reads one request ahead, to see whether it follows the one before. */
#ifndef SIM_FLEET_INTAKE_H
#define SIM_FLEET_INTAKE_H

#include "sim/fleet/request.h"

typedef struct {
    KvsimSource source;
    KvsimRequest blank; /* copying one is quicker than clearing one */
    PathMaker paths;
    Slab requests;
    Request *ahead;  /* NULL once the source has ended */
    Request *newest; /* read from the source and yet to arrive */
    int64_t rows;    /* read */
    int64_t arrived;
    int64_t first_arrival_ns;
    bool closed_loop; /* all but followers had arrived before any request ended */
    bool stopped;     /* a steady state is over: the requests that have not arrived never will */
} Intake;

void intake_start(Fleet *fleet, const KvsimSource *source);
/* Schedules the next request of the source, now that `arrived` has come. Returns true if the
 * offered load ends with it. */
bool intake_advance(Fleet *fleet, Request *arrived);
/* Whether an idle gap comes between the next arrival and the one after it. */
bool intake_pauses_next(const Intake *intake);
/* Lets its follower come, and frees the request. */
void intake_retire(Fleet *fleet, Request *request);

#endif
