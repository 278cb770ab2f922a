// The 950's register instructions. They run here, on the UB that Python shares.
//
// The sanitizer's rules that need lanes are checked here too. For the rest, each vector function
// ends by telling Python what each of its lines has touched, and how much work it has done.
#include "registers/arithmetic.h"
#include "registers/casts.h"
#include "registers/loads.h"
#include "registers/masks.h"
#include "registers/shuffles.h"
#include "registers/stores.h"
