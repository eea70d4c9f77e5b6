/* The watermark controller. It reads each replica's free blocks ten times a second and whenever a
 * request is routed there. What it concludes takes effect one reaction time later.
 *
 *     none --- under low ---> low water --- under emergency ---> emergency
 *          <-- at recovery --           <------ at low --------- */
#ifndef SIM_FLEET_WATERMARK_H
#define SIM_FLEET_WATERMARK_H

#include "sim/fleet/members.h"

typedef struct {
    Member *member;
    int64_t life; /* the member's, when it was read */
    Pressure pressure;
} PressureChange;

typedef struct {
    Event poll;
    VECTOR(PressureChange) pending; /* oldest first, from `first_pending` on */
    size_t first_pending;
} Watermarks;

/* What admission control acts on now. */
Pressure watermarks_pressure(Fleet *fleet, Member *member);
/* Ends the pressure on a replica that has left. */
void watermarks_forget(Fleet *fleet, Member *member);
/* Adds the time under pressure so far to the fleet's result. */
void watermarks_close_tally(Fleet *fleet);

#endif
