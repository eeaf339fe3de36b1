# The shared library, and the types of ouroboros.h.

library::String = ""

function __init__()
    system = Sys.isapple() ? "libouroboros.0.dylib" : "libouroboros.so.0"
    chosen = get(ENV, "OURO_LIBRARY", "")
    global library = isempty(chosen) ? system : chosen
    try
        Libc.Libdl.dlopen(library)
    catch failure
        error(sprint(showerror, failure), "\nSet OURO_LIBRARY to the path of libouroboros.so")
    end
end

struct Options
    size::Csize_t
    require::Cstring
    kernel::Cstring
    work_limit::UInt64
    max_bytes::UInt64
    clamp::UInt32
    allow_real::UInt32
    backend::Cstring
    onnxruntime::Cstring
    device::UInt32
    threads::UInt32
    compare_every::UInt64
    unknown_as_missing::UInt64
    signers::Cstring
    digest::Cstring
    no_counts::UInt64
end

struct RawLease
    model::Ptr{Cvoid}
    internal::Ptr{Cvoid}
end

"Rows, as in `ouro_counts`."
struct Counts
    answered::UInt64
    clamped::UInt64
    refused::UInt64
end

const MESSAGE_BYTES = 512

# In the order of ouro_status, from 1.
const REASONS = (
    :argument, :io, :memory, :format, :version, :digest, :limit, :proof, :requirement,
    :arithmetic, :unsupported, :domain, :nan, :fraction, :backend, :precision, :signature,
)

"""
The runtime refused a bundle or a row. `reason` is the name of its status, such as `:proof` or
`:domain`. From inference, `column` is the first one that was not answered.
"""
struct Error <: Exception
    reason::Symbol
    message::String
    column::Union{Int,Nothing}
end

reason(status::Cint) = get(REASONS, status, :unknown)

function Base.showerror(io::IO, error::Error)
    place = isnothing(error.column) ? "" : "column $(error.column): "
    print(io, "Ouroboros.Error: ", place, error.message)
end
