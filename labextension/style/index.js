import './controls.css';
import './panel.css';
import './viewer.css';
