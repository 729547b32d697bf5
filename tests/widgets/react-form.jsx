// A form whose fields are all controlled by React state.
import { useState } from "react";
import { createRoot } from "react-dom/client";

function OrderForm() {
  const [order, setOrder] = useState({ name: "", grind: "Fine", isGift: false, strength: 1, note: "", day: "" });
  const bindField = (key) => ({ value: order[key], onChange: ({ target }) => setOrder({ ...order, [key]: target.value }) });
  const handleSubmit = (event) => {
    event.preventDefault();
    window.outcome = order;
  };
  return (
    <form onSubmit={handleSubmit}>
      <label>Name <input value={order.name} onChange={({ target }) => setOrder({ ...order, name: target.value.toUpperCase() })} /></label>
      <label>Grind <select {...bindField("grind")}><option>Fine</option><option>Coarse</option></select></label>
      <label>Gift <input type="checkbox" checked={order.isGift} onChange={({ target }) => setOrder({ ...order, isGift: target.checked })} /></label>
      <label>Strength <input type="range" max="5" {...bindField("strength")} /></label>
      <label>Note <textarea {...bindField("note")} /></label>
      <p onMouseDown={() => setOrder({ ...order, day: "Friday" })}>Friday</p>
      <button>Order</button>
    </form>
  );
}

createRoot(document.getElementById("root")).render(<OrderForm />);
