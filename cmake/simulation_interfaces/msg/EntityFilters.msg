string filter
EntityCategory[] categories
TagsFilter tags
Bounds bounds
