"""The durable public record: one layout, in a folder or in a Hub dataset repo."""
