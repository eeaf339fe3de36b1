# The learned filter.

struct RawKeys
    count::Csize_t
    width::Csize_t
    numbers::Ptr{Float64}
    integers::Ptr{UInt64}
    bytes::Ptr{UInt8}
    offsets::Ptr{Csize_t}
end

"""
    Filter(path_or_bytes, keys; features, require, signers, ...)

A set with false positives and no false negatives. Its keys are a vector of whole numbers; or a matrix
with a column for each; or a vector of strings or of byte vectors, with a column of `features` for each.
Threads may share one. Without `keys`, its claim about them is not checked.
"""
mutable struct Filter <: Handle
    handle::Ptr{Cvoid}
    const source::Vector{UInt8}  # Empty if it was built here.
    const lock::ReentrantLock  # An insert must run alone.
end

Base.show(io::IO, filter::Filter) = print(io, "Filter(", filter.nbytes, " bytes)")

const FILTER_PROPERTIES = (
    keys_checked = filter -> @ask(filter_keys_checked, filter, Cint) != 0,
    width = filter -> Int(@ask filter_width filter Csize_t),
    nbytes = filter -> Int(@ask filter_bytes filter Csize_t),
    proved_share = filter -> @ask(filter_proved_share, filter, Cdouble),
    expected_rate = filter -> @ask(filter_expected_rate, filter, Cdouble),
    worst_rate = filter -> @ask(filter_worst_rate, filter, Cdouble),
    spec_text = filter -> @ask(filter_spec_text, filter, Cstring),
    digest = filter -> @ask(filter_digest, filter, Cstring),
    notes = filter -> @ask(filter_notes, filter, Cstring),
    kernel = filter -> @ask(filter_kernel_name, filter, Cstring),
)

Base.propertynames(::Filter) = keys(FILTER_PROPERTIES)
Base.getproperty(filter::Filter, name::Symbol) = hasfield(Filter, name) ? getfield(filter, name) :
    lock(() -> GC.@preserve(filter, FILTER_PROPERTIES[name](alive(filter))), getfield(filter, :lock))

function Filter(source::Source, keys=nothing; features=nothing, options...)
    bytes = bytes_of(source; options...)
    handle = with_keys(keys, features) do raw
        load(; options...) do all, handle, message
            @ccall gc_safe=true library.ouro_filter_load_memory(
                bytes::Ptr{UInt8}, length(bytes)::Csize_t, raw::Ptr{RawKeys}, all::Ref{Options},
                handle::Ref{Ptr{Cvoid}}, message::Ptr{UInt8})::Cint
        end
    end
    return owner(handle, bytes)
end

owner(handle, source) = finalizer(Filter(handle, source, ReentrantLock())) do dead
    @ask filter_free dead Cvoid
    dead.handle = C_NULL
end

struct FilterSettings
    kind::Cstring
    fpr::Cdouble
    capacity::UInt64
    seed::UInt64
    names::Cstring
end

key_kind(::AbstractVector{<:Integer}) = "uint64"
key_kind(::AbstractMatrix{<:Real}) = "columns"
key_kind(::AbstractVector{<:Source}) = "bytes"

"""
    build_filter(keys; fpr=0.01, capacity=0, seed=0)

A plain filter. With a `capacity` it has room for so many keys in all, and `keys` may be empty, such
as `String[]`.
"""
build_filter(keys; fpr=0.01, capacity=0, seed=0) = with_keys(keys, nothing) do raw
    kind, handle = key_kind(keys), Ref(C_NULL)
    GC.@preserve kind checked() do message
        settings = FilterSettings(pointer(kind), fpr, capacity, seed, C_NULL)
        @ccall gc_safe=true library.ouro_filter_build(
            raw::Ptr{RawKeys}, settings::Ref{FilterSettings}, handle::Ref{Ptr{Cvoid}},
            message::Ptr{UInt8})::Cint
    end
    return owner(handle[], UInt8[])
end

# The runtime confirms that they are of the filter's kind and width.
with_keys(use, ::Nothing, ::Nothing) = use(C_NULL)

function with_keys(use, keys::AbstractVector{<:Integer}, ::Nothing)
    own = convert(Vector{UInt64}, keys)
    GC.@preserve own use(Ref(RawKeys(length(own), 0, C_NULL, pointer(own), C_NULL, C_NULL)))
end

function with_keys(use, keys::AbstractMatrix{<:Real}, ::Nothing)
    own = convert(Matrix{Float64}, keys)
    GC.@preserve own use(Ref(RawKeys(size(own, 2), size(own, 1), pointer(own), C_NULL, C_NULL, C_NULL)))
end

function with_keys(use, keys::AbstractVector{<:Source}, features)
    numbers = convert(Matrix{Float64}, something(features, zeros(0, length(keys))))
    size(numbers, 2) == length(keys) ||
        throw(DimensionMismatch("there are $(length(keys)) keys, and $(size(numbers, 2)) columns of features"))
    bytes, offsets = UInt8[], Csize_t[0]
    for key in keys
        push!(offsets, length(append!(bytes, key isa AbstractString ? codeunits(String(key)) : key)))
    end
    GC.@preserve numbers bytes offsets use(Ref(RawKeys(
        length(keys), size(numbers, 1), size(numbers, 1) == 0 ? C_NULL : pointer(numbers), C_NULL,
        pointer(bytes), pointer(offsets))))
end

"""
    may_contain(filter, queries; features)

For each query, whether it may be a key. `key in filter` asks about one.
"""
may_contain(filter::Filter, queries; features=nothing) = with_keys(queries, features) do raw
    answers = Vector{Bool}(undef, raw[].count)
    status = lock(filter.lock) do
        @ccall gc_safe=true library.ouro_filter_query(
            filter::Ptr{Cvoid}, raw::Ptr{RawKeys}, answers::Ptr{Bool})::Cint
    end
    status == 0 || throw(Error(reason(status), "the queries do not suit this filter", nothing))
    return answers
end

Base.in(key::Union{Integer,Source}, filter::Filter) = only(may_contain(filter, [key]))
Base.in(row::AbstractVector{<:Real}, filter::Filter) = only(may_contain(filter, reshape(row, :, 1)))
Base.in(key::AbstractVector{UInt8}, filter::Filter) = only(may_contain(filter, [key]))

"""
    append!(filter, keys; features)

Insert keys, from anywhere.
"""
Base.append!(filter::Filter, keys; features=nothing) = with_keys(keys, features) do raw
    lock(filter.lock) do
        checked() do message
            @ccall gc_safe=true library.ouro_filter_insert(
                filter::Ptr{Cvoid}, raw::Ptr{RawKeys}, message::Ptr{UInt8})::Cint
        end
    end
    return filter
end

"The bytes of a checked bundle with the inserted keys, and with no signature."
bundle(filter::Filter) = lock(filter.lock) do
    source = isempty(filter.source) ? C_NULL : filter.source
    return written() do buffer, size, message
        @ccall gc_safe=true library.ouro_filter_serialize(
            filter::Ptr{Cvoid}, source::Ptr{UInt8}, length(filter.source)::Csize_t,
            buffer::Ptr{UInt8}, size::Ref{Csize_t}, message::Ptr{UInt8})::Cint
    end
end
