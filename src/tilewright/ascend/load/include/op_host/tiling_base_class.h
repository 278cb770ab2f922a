#include <tilewright/host/tiling_base_class.h>

namespace Ops::Base {
using namespace tilewright::tiling_base_class;
}
