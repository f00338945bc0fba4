import { createRoot } from "react-dom/client";
import { App } from "./App.tsx";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/graph.css";
import "./styles/runs.css";
import "./styles/charts.css";

createRoot(document.getElementById("app")!).render(<App />);
