"""
Loads, checks and runs a bundle through the runtime's shared library: the file that
`ENV["OURO_LIBRARY"]` names when the package is loaded, or else the system's.
"""
module Ouroboros

export counts, infer, infer!, infer_each, infer_int, lease, lower_bound, may_contain
public Error, Filter, Index, Lease, Model, Slot
public build_filter, build_index, bundle, infer_device, positions, window

include("library.jl")
include("loading.jl")
include("models.jl")
include("inference.jl")
include("index.jl")
include("filter.jl")

end
