# What all loads share. Checking can take seconds, so those calls let the garbage collector run.

const Source = Union{AbstractString,AbstractVector{UInt8}}

# Anything with a `handle` of the runtime.
abstract type Handle end

# Passing the object, and not its handle, keeps it alive during a call.
Base.unsafe_convert(::Type{Ptr{Cvoid}}, holder::Handle) = holder.handle

# `call(options, handle, message)` makes the C call.
function load(call; require=nothing, kernel=nothing, work_limit=0, max_bytes=0,
              clamp::Bool=false, allow_real::Bool=false, backend=nothing, onnxruntime=nothing,
              device=0, threads=0, compare_every=0, unknown_as_missing::Bool=false,
              signers=nothing, digest=nothing, no_counts::Bool=false)
    texts = Any[isnothing(text) ? C_NULL : String(text::AbstractString)
                for text in (require, kernel, backend, onnxruntime, signers, digest)]
    handle = Ref(C_NULL)
    GC.@preserve texts begin
        # The conversion refuses a null character, where C would stop reading.
        c = [text isa String ? Base.unsafe_convert(Cstring, text) : Cstring(text) for text in texts]
        options = Options(sizeof(Options), c[1], c[2], work_limit, max_bytes, clamp, allow_real,
                          c[3], c[4], device, threads, compare_every, unknown_as_missing,
                          c[5], c[6], no_counts)
        checked(message -> call(options, handle, message))
    end
    return handle[]
end

function checked(call)
    message = zeros(UInt8, MESSAGE_BYTES)
    status = call(message)
    status == 0 && return
    throw(Error(reason(status), String(message[1:findfirst(iszero, message)-1]), nothing))
end

# The bytes of a bundle. `call(buffer, size, message)` makes the C call, first for the size alone.
function written(call)
    size = Ref{Csize_t}(0)
    checked(message -> call(C_NULL, size, message))
    bytes = Vector{UInt8}(undef, size[])
    checked(message -> call(bytes, size, message))
    return bytes
end

# For what only memory is loaded from. One byte past the limit is enough to have it refused.
bytes_of(source::AbstractVector{UInt8}; _...) = Vector{UInt8}(source)
function bytes_of(path::AbstractString; max_bytes=0, _...)
    limit = max_bytes == 0 ? 2^30 : max_bytes
    try
        return read(path, isfile(path) ? min(filesize(path), limit) + 1 : limit + 1)
    catch failure
        failure isa Union{SystemError,Base.IOError} || rethrow()
        throw(Error(:io, "cannot read $path: " * sprint(showerror, failure), nothing))
    end
end

# The result of `ouro_<name>(handle)`.
macro ask(name, holder, type)
    call = Expr(:call, Expr(:., :library, QuoteNode(Symbol(:ouro_, name))), :($holder::Ptr{Cvoid}))
    result = :(@ccall $call::$type)
    return esc(type == :Cstring ? :(unsafe_string($result)) : result)
end

# The C calls on an index and a filter take no null.
function alive(holder::Handle)
    getfield(holder, :handle) == C_NULL && throw(ArgumentError("it has been finalized"))
    return holder
end
