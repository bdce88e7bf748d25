//! Input for templates that expect Go structs.

/// A Go value, for templates written against more than JSON.
#[derive(Clone, Debug)]
pub enum Data {
    /// JSON, whose numbers are all `float64`.
    Json(serde_json::Value),
    /// A struct: any other field is an error.
    Struct {
        /// The type's name in errors, such as `update.Change`.
        name: &'static str,
        /// Fields, and methods without arguments.
        fields: Vec<(&'static str, Data)>,
        /// What its `String` method returns, if it has one.
        text: Option<String>,
    },
    /// A slice.
    List(Vec<Data>),
    /// A map with keys of any type, in the order in which `range` visits them.
    Map(Vec<(Data, Data)>),
}
