//! The browser's interfaces for local files. web-sys lacks parts of them, such as the path of a file
//! in a picked folder, so the little that is needed is declared here.

use js_sys::{Array, Function, Promise, futures::JsFuture};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    pub type File;
    #[wasm_bindgen(method, getter)]
    pub fn name(this: &File) -> String;
    #[wasm_bindgen(method, getter)]
    pub fn size(this: &File) -> f64;
    #[wasm_bindgen(method, getter = webkitRelativePath)]
    pub fn relative_path(this: &File) -> String;
    #[wasm_bindgen(js_namespace = URL, js_name = createObjectURL)]
    pub fn create_url(file: &File) -> String;
    #[wasm_bindgen(js_namespace = URL, js_name = revokeObjectURL)]
    pub fn revoke_url(url: &str);

    /// A drag or paste event.
    pub type Carrier;
    #[wasm_bindgen(method, getter = dataTransfer)]
    pub fn dragged(this: &Carrier) -> Option<Source>;
    #[wasm_bindgen(method, getter = clipboardData)]
    pub fn pasted(this: &Carrier) -> Option<Source>;

    /// A `DataTransfer`. A file input has `files` too.
    pub type Source;
    #[wasm_bindgen(method, getter)]
    pub fn files(this: &Source) -> JsValue;
    #[wasm_bindgen(method, getter)]
    pub fn items(this: &Source) -> JsValue;
    #[wasm_bindgen(method, getter)]
    pub fn types(this: &Source) -> Array;

    pub type Item;
    #[wasm_bindgen(method, js_name = webkitGetAsEntry)]
    pub fn entry(this: &Item) -> Option<Entry>;

    pub type Entry;
    #[wasm_bindgen(method, getter = fullPath)]
    pub fn path(this: &Entry) -> String;
    #[wasm_bindgen(method, getter = isFile)]
    pub fn is_file(this: &Entry) -> bool;
    #[wasm_bindgen(method)]
    pub fn file(this: &Entry, done: &Function, failed: &Function);
    #[wasm_bindgen(method, js_name = createReader)]
    pub fn reader(this: &Entry) -> Reader;

    pub type Reader;
    #[wasm_bindgen(method, js_name = readEntries)]
    pub fn read(this: &Reader, done: &Function, failed: &Function);

    /// Unlike `fetch`, it tells how far an upload is.
    #[derive(Clone)]
    #[wasm_bindgen(js_name = XMLHttpRequest)]
    pub type Request;
    #[wasm_bindgen(constructor, js_class = XMLHttpRequest)]
    pub fn new() -> Request;
    #[wasm_bindgen(method)]
    pub fn open(this: &Request, method: &str, url: &str);
    #[wasm_bindgen(method, js_name = setRequestHeader)]
    pub fn set_header(this: &Request, name: &str, value: &str);
    #[wasm_bindgen(method)]
    pub fn send(this: &Request, body: Option<&File>);
    #[wasm_bindgen(method)]
    pub fn abort(this: &Request);
    #[wasm_bindgen(method, getter)]
    pub fn upload(this: &Request) -> web_sys::EventTarget;
    #[wasm_bindgen(method, setter = onloadend)]
    pub fn on_end(this: &Request, handler: &Function);
    #[wasm_bindgen(method, getter)]
    pub fn status(this: &Request) -> u16;
    #[wasm_bindgen(method, getter = responseText)]
    pub fn text(this: &Request) -> String;
}

/// Waits for one of the two callbacks that `start` is given. The second means failure.
pub async fn called_back(mut start: &mut dyn FnMut(Function, Function)) -> Option<JsValue> {
    JsFuture::from(Promise::new(&mut start)).await.ok()
}
