// Detects an element's pointer listeners. No API lists them, so this reads what attributes, handler
// properties and frameworks leave on the element, and records later calls of addEventListener.
export const [CLICK, HOVER, DRAG] = [1, 2, 4];

const EVENT_FLAGS = new Map([
  ...["click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup", "touchstart", "touchend"].map((type) => [type, CLICK]),
  ...["mouseenter", "mouseover", "pointerenter", "pointerover"].map((type) => [type, HOVER]),
  ["dragstart", DRAG],
  ["drop", DRAG],
]);
// The prefixes of inline handlers, and of Alpine, Vue, AngularJS, Livewire, htmx and Datastar.
const EVENT_ATTRIBUTE = /^(?:on|@|[xv]-on:|(?:data-)?(?:ng-|hx-on[:-]|on[:-])|wire:)([a-z]+)/;
const CLICK_ATTRIBUTE = /^((data-)?hx-(get|post|put|patch|delete)|data-(href|(bs-)?(toggle|dismiss))|aria-(haspopup|expanded))$/;
// The prefixes of the properties that d3, Svelte and Solid set.
const EVENT_PROPERTY = /^(?:__on|__|\$\$)([a-z]+)$/;
const recordedFlags = new WeakMap();

const getEventFlag = (type) => EVENT_FLAGS.get(type) ?? 0;
const combineFlags = (types) => types.reduce((flags, type) => flags | getEventFlag(type.toLowerCase().replace(/^on|capture$/g, "")), 0);

const { addEventListener: addListener } = EventTarget.prototype;
EventTarget.prototype.addEventListener = function (...args) {
  if (this?.nodeType === Node.ELEMENT_NODE && EVENT_FLAGS.has(args[0])) recordedFlags.set(this, recordedFlags.get(this) | getEventFlag(args[0]));
  return addListener.apply(this, args);
};

function getAttributeFlags(element) {
  let flags = 0;
  for (const name of element.getAttributeNames()) {
    if (name === "class" || name === "id") continue;
    if (name === "draggable") flags |= element.draggable && DRAG;
    else if (name === "data-action") flags |= /^\w+$|click->/.test(element.dataset.action) && CLICK;
    else flags |= CLICK_ATTRIBUTE.test(name) ? CLICK : getEventFlag(EVENT_ATTRIBUTE.exec(name)?.[1]);
  }
  return flags;
}

// Return the flags of jQuery's direct handlers on `node`, and add the targets of its delegated ones to `delegatedFlags`.
function getJqueryFlags(node, events, delegatedFlags) {
  let flags = 0;
  for (const [type, handlers] of Object.entries(events ?? {})) {
    const flag = getEventFlag(type);
    for (const { selector } of flag ? handlers : []) {
      if (!selector) flags |= flag;
      // jQuery has selectors of its own, such as :visible.
      else if (CSS.supports(`selector(:is(${selector}))`) && selector !== "*") {
        for (const target of node.querySelectorAll(`:is(${selector})`)) delegatedFlags.set(target, delegatedFlags.get(target) | flag);
      }
    }
  }
  return flags;
}

// `node` is an element or a document.
export function getFrameworkFlags(node, delegatedFlags) {
  let flags = 0;
  for (const key of Reflect.ownKeys(node)) {
    const name = key.description ?? key;
    if (typeof name !== "string") continue;
    if (name.startsWith("jQuery")) {
      // jQuery 1 stores an index into its cache.
      const data = (node.ownerDocument ?? node).defaultView.jQuery?.cache?.[node[key]] ?? node[key];
      flags |= getJqueryFlags(node, data?.events, delegatedFlags);
    } else if (name.startsWith("__reactProps") || name === "_vei") flags |= combineFlags(Object.keys(node[key] ?? {}).filter((prop) => node[key][prop]));
    else flags |= getEventFlag(EVENT_PROPERTY.exec(name)?.[1]);
  }
  return flags;
}

// Return the CLICK, HOVER and DRAG flags of `element`. Its ancestors must have been passed first.
export function getListenerFlags(element, hasAttributes, delegatedFlags) {
  const flags = recordedFlags.get(element) | delegatedFlags.get(element) | getFrameworkFlags(element, delegatedFlags) | (hasAttributes && getAttributeFlags(element));
  if (flags) return flags;
  if (element.onclick || element.onmousedown || element.onmouseup || element.onpointerdown || element.onpointerup) return CLICK;
  return element.onmouseenter || element.onmouseover ? HOVER : 0;
}
